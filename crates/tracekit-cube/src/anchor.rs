//! `anchor.xml`, which defines the metrics, the call tree and the system tree.

use std::collections::BTreeMap;
use std::fmt::Display;

use tracekit_core::paths::CallTree;
use tracekit_core::{
    Code, Definitions, Findings, LocationId, LocationKind, MpiCall, Position, Region, RegionId, RegionRole,
};

use crate::metrics::{Kind, Metric};

/// The one root, since pycubexr refuses several. It has the time outside every region.
const ROOT_NAME: &str = "(program)";

pub(crate) fn text(
    definitions: &Definitions,
    tree: &CallTree,
    metrics: &[Metric],
    locations: &[LocationId],
    findings: &mut Findings,
) -> String {
    let mut xml = Xml { text: "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n".to_owned(), open: Vec::new(), changed: 0 };
    xml.begin("cube", &[("version", &"4.4")]);
    xml.empty("attr", &[("key", &"Creator"), ("value", &concat!("tracekit ", env!("CARGO_PKG_VERSION")))]);
    xml.empty("attr", &[("key", &"CUBE_CT_AGGR"), ("value", &"SUM")]);
    xml.begin("doc", &[]);
    xml.begin("mirrors", &[]);
    xml.end_to(1);
    write_metrics(&mut xml, metrics);
    write_program(&mut xml, definitions, tree);
    write_system(&mut xml, definitions, locations);
    xml.end_to(0);
    findings.note_many(Code::NameChanged, "control characters became spaces", xml.changed, Position::Trace);
    xml.text
}

fn write_metrics(xml: &mut Xml, metrics: &[Metric]) {
    let depth = xml.begin("metrics", &[]);
    for (id, metric) in metrics.iter().enumerate() {
        let (coverage, value_type, unit) = match metric.kind {
            Kind::Count => ("EXCLUSIVE", "UINT64", "occ"),
            Kind::ExclusiveTime => ("EXCLUSIVE", "DOUBLE", "sec"),
            Kind::InclusiveTime => ("INCLUSIVE", "DOUBLE", "sec"),
        };
        xml.end_to(depth + 1 + usize::from(metric.is_part));
        xml.begin("metric", &[("id", &id), ("type", &coverage)]);
        xml.leaf("disp_name", &metric.title);
        xml.leaf("uniq_name", &metric.name);
        xml.leaf("dtype", value_type);
        xml.leaf("uom", unit);
        xml.leaf("url", "");
        xml.leaf("descr", metric.description);
    }
    xml.end_to(depth);
}

fn write_program(xml: &mut Xml, definitions: &Definitions, tree: &CallTree) {
    let depth = xml.begin("program", &[]);
    let root = Region { role: RegionRole::Program, ..Region::named(ROOT_NAME) };
    let mut ids = BTreeMap::<Option<RegionId>, usize>::new();
    for &path in tree.paths() {
        let next = ids.len();
        let region = tree.region(path);
        if *ids.entry(region).or_insert(next) == next {
            write_region(xml, next, region.map_or(&root, |region| &definitions.regions[region.index()]));
        }
    }
    for (id, &path) in tree.paths().iter().enumerate() {
        xml.end_to(depth + 1 + tree.depth(path));
        let callee = ids[&tree.region(path)];
        match tree.source(path) {
            Some((file, line)) => {
                xml.begin("cnode", &[("id", &id), ("line", &line), ("mod", &file), ("calleeId", &callee)])
            }
            None => xml.begin("cnode", &[("id", &id), ("calleeId", &callee)]),
        };
    }
    xml.end_to(depth);
}

fn write_region(xml: &mut Xml, id: usize, region: &Region) {
    let (file, line) = region.source.as_ref().map_or(("", 0), |(file, line)| (file.as_str(), *line));
    let line = if line == 0 { -1 } else { i64::from(line) };
    let depth = xml.begin("region", &[("id", &id), ("mod", &file), ("begin", &line), ("end", &-1)]);
    xml.leaf("name", &region.name);
    xml.leaf("mangled_name", &region.name);
    xml.leaf("paradigm", region.paradigm.name());
    xml.leaf("role", role_of(region.role));
    xml.leaf("url", "");
    xml.leaf("descr", "");
    xml.end_to(depth);
}

/// Cube's word for a role. It takes any text, and its tools know these.
fn role_of(role: RegionRole) -> &'static str {
    match role {
        RegionRole::Mpi(MpiCall::Collective(operation) | MpiCall::NonBlockingCollective(operation)) => {
            match operation {
                tracekit_core::CollectiveOp::Barrier => "barrier",
                _ if operation.is_one_to_all() => "one2all",
                _ if operation.is_all_to_one() => "all2one",
                _ => "all2all",
            }
        }
        RegionRole::Mpi(MpiCall::Init | MpiCall::Finalize | MpiCall::OneSided(_) | MpiCall::File | MpiCall::Other) => {
            "function"
        }
        RegionRole::Mpi(_) => "point2point",
        RegionRole::ImplicitBarrier => "implicit barrier",
        RegionRole::Program | RegionRole::Overhead | RegionRole::Untraced => "artificial",
        other => other.name(),
    }
}

fn write_system(xml: &mut Xml, definitions: &Definitions, locations: &[LocationId]) {
    let depth = xml.begin("system", &[]);
    xml.begin("systemtreenode", &[("Id", &0)]);
    xml.leaf("name", "machine");
    xml.leaf("class", "machine");
    let mut nodes = 0;
    let mut groups = 0;
    let mut last_host = None;
    let mut last_rank = None;
    for (id, location) in locations.iter().map(|location| &definitions.locations[location.index()]).enumerate() {
        let process = &definitions.processes[location.rank as usize];
        if last_host.replace(process.host) != Some(process.host) {
            nodes += 1;
            xml.end_to(depth + 2);
            xml.begin("systemtreenode", &[("Id", &nodes)]);
            xml.leaf("name", &definitions.hosts[process.host]);
            xml.leaf("class", "node");
        }
        if last_rank.replace(location.rank) != Some(location.rank) {
            xml.end_to(depth + 3);
            xml.begin("locationgroup", &[("Id", &groups)]);
            xml.leaf("name", &process.name);
            xml.leaf("rank", location.rank);
            xml.leaf("type", "process");
            groups += 1;
        }
        xml.end_to(depth + 4);
        xml.begin("location", &[("Id", &id)]);
        xml.leaf("name", &location.name);
        xml.leaf("rank", location.thread);
        xml.leaf("type", if location.kind == LocationKind::Gpu { "gpu" } else { "thread" });
    }
    xml.end_to(depth + 1);
    xml.begin("topologies", &[]);
    xml.end_to(depth);
}

type Attributes<'a> = &'a [(&'a str, &'a dyn Display)];

/// Writes an element on each line, as Cube does.
struct Xml {
    text: String,
    open: Vec<&'static str>,
    /// How many texts had characters that XML cannot hold.
    changed: u64,
}

impl Xml {
    /// Returns the depth outside the element, for [`Xml::end_to`].
    fn begin(&mut self, name: &'static str, attributes: Attributes<'_>) -> usize {
        self.tag(name, attributes, ">\n");
        self.open.push(name);
        self.open.len() - 1
    }

    /// Ends elements until `depth` are open.
    fn end_to(&mut self, depth: usize) {
        for name in self.open.drain(depth..).rev() {
            self.text.extend(["</", name, ">\n"]);
        }
    }

    fn empty(&mut self, name: &str, attributes: Attributes<'_>) {
        self.tag(name, attributes, "/>\n");
    }

    fn leaf(&mut self, name: &str, content: impl Display) {
        self.tag(name, &[], ">");
        self.escape(&content);
        self.text.extend(["</", name, ">\n"]);
    }

    fn tag(&mut self, name: &str, attributes: Attributes<'_>, ending: &str) {
        self.text.extend(["<", name]);
        for (key, value) in attributes {
            self.text.extend([" ", key, "=\""]);
            self.escape(value);
            self.text.push('"');
        }
        self.text.push_str(ending);
    }

    fn escape(&mut self, value: &dyn Display) {
        let is_forbidden = |character: char| character.is_control() || matches!(character, '\u{fffe}' | '\u{ffff}');
        let value = value.to_string();
        self.changed += u64::from(value.contains(is_forbidden));
        for character in value.chars() {
            match character {
                '&' => self.text.push_str("&amp;"),
                '<' => self.text.push_str("&lt;"),
                '>' => self.text.push_str("&gt;"),
                '"' => self.text.push_str("&quot;"),
                _ if is_forbidden(character) => self.text.push(' '),
                _ => self.text.push(character),
            }
        }
    }
}
