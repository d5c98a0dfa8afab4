//! What a region's name says about it. Only OTF2 has roles, and not every producer fills them in.

use std::borrow::Cow;
use std::sync::LazyLock;

use super::{Paradigm, RegionRole};
use crate::MpiCall;

struct Entry {
    pattern: &'static str,
    role: RegionRole,
    paradigm: Paradigm,
}

static ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let rows = include_str!("vocabulary.tsv").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    rows.flat_map(entries_of_row).collect()
});

fn entries_of_row(row: &'static str) -> impl Iterator<Item = Entry> {
    let mut columns = row.split('\t');
    let paradigm = columns.next().and_then(Paradigm::from_name).expect("each row begins with a paradigm");
    let role = columns.next().and_then(RegionRole::from_name).expect("each row has a role");
    columns.map(move |pattern| Entry { pattern, role, paradigm })
}

pub(super) fn meaning_of(name: &str) -> (RegionRole, Paradigm) {
    if let Some(call) = MpiCall::from_name(name) {
        return (RegionRole::Mpi(call), Paradigm::Mpi);
    }
    let name = without_decoration(name);
    match ENTRIES.iter().find(|entry| fits(entry.pattern, &name)) {
        Some(entry) => (entry.role, entry.paradigm),
        None => (RegionRole::Function, Paradigm::User),
    }
}

/// Gives each tracer's name for an OpenMP construct one spelling, without its place in the source.
fn without_decoration(name: &str) -> Cow<'_, str> {
    match ["!$omp ", "OpenMP ", "OpenMP_"].iter().find_map(|prefix| name.strip_prefix(prefix)) {
        Some(construct) => {
            let construct = construct.split(['@', '[', '(', ':']).next().unwrap_or_default();
            format!("!$omp {}", construct.trim().to_ascii_lowercase().replace('_', " ")).into()
        }
        None => name.into(),
    }
}

fn fits(pattern: &str, name: &str) -> bool {
    if let Some(prefix) = pattern.strip_suffix('^') {
        let is_identifier = |rest: &str| rest.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let is_api_name =
            |rest: &str| rest.starts_with(|first: char| first.is_ascii_uppercase()) && is_identifier(rest);
        return name.strip_prefix(prefix).is_some_and(is_api_name);
    }
    match pattern.split_once('*') {
        Some((prefix, inner)) => name.strip_prefix(prefix).is_some_and(|rest| rest.contains(inner)),
        None => pattern == name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn usual_names_have_their_roles() {
        let expected = [
            ("!$omp implicit barrier @a.c:19", RegionRole::ImplicitBarrier),
            ("!$omp critical (table) @a.c:17", RegionRole::Critical),
            ("!$omp critical sblock @a.c:17", RegionRole::CriticalBlock),
            ("OpenMP_Parallel_Region main [{a.c} {3, 0}]", RegionRole::Parallel),
            ("cudaDeviceSynchronize", RegionRole::DeviceWait),
            ("cuMemcpyHtoDAsync_v2", RegionRole::DeviceCopy),
            ("hipMalloc", RegionRole::DeviceCall),
            ("pthread_cond_wait", RegionRole::ConditionWait),
            ("pwrite64", RegionRole::FileIo),
        ];
        for (name, role) in expected {
            assert_eq!(meaning_of(name).0, role, "{name}");
        }
    }

    #[test]
    fn lookalikes_are_functions() {
        for name in ["cuda_setup", "curve", "cuAdd(int)", "clear", "write_field", "hipster", "cullSynchronized"] {
            assert_eq!(meaning_of(name), (RegionRole::Function, Paradigm::User), "{name}");
        }
    }
}
