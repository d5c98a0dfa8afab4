//! Sentences that measure one side of a run, and judge nothing.

use tracekit_analysis::{PathProfile, RankTime, WaitKind, Waits};

use super::cause::is_work;
use super::{Conclusion, Evidence, NOTABLE};
use crate::analyses::Analyses;
use crate::tables::{host_regions, is_parallel_region};
use crate::text::{duration, file_name, percent, share, total};

/// Ranks whose least time is this share of the most are not worth telling apart.
const EVEN: f64 = 0.9;

impl Evidence<'_> {
    pub(super) fn gpus(&self) -> Option<Conclusion> {
        let Analyses { profile, names, .. } = self.analyses;
        let devices = &profile.devices;
        let longest = profile.device_regions.first().filter(|_| !devices.is_empty())?;
        let mean_kernel_ns = total(devices.iter().map(|device| device.kernel_ns)) / devices.len() as u64;
        let subject = if devices.len() == 1 { "The GPU" } else { "The average GPU" };
        let collective_ns = total(devices.iter().map(|device| device.collective_ns));
        let kernels = if collective_ns > 0 { "kernels, collectives included," } else { "kernels" };
        let claim =
            format!("{subject} runs {kernels} for {} of the run.", percent(mean_kernel_ns, self.analyses.run_ns()));

        let work_ns = total(profile.device_regions.iter().map(|region| region.exclusive_ns));
        let name = names.short(&longest.name);
        let mut detail =
            format!("The largest part of its work is {name} ({}).", percent(longest.exclusive_ns, work_ns));
        if collective_ns > 0 {
            let overlap = percent(total(devices.iter().map(|device| device.overlap_ns)), collective_ns);
            detail += &format!(" Other kernels overlap {overlap} of the time in collectives.");
        }
        Some(Conclusion::fact(claim, detail))
    }

    pub(super) fn serial_code(&self) -> Option<Conclusion> {
        let Analyses { profile, names, usage, .. } = self.analyses;
        let (serial_ns, run_ns) = (usage.serial_ns / profile.ranks.max(1), self.analyses.run_ns());
        if share(serial_ns, run_ns) < NOTABLE || profile.threads <= profile.ranks || !profile.devices.is_empty() {
            return None;
        }
        let subject = if profile.ranks == 1 { "The master thread" } else { "The average master thread" };
        let (time, part) = (duration(serial_ns), percent(serial_ns, run_ns));
        let claim = format!("{subject} computes outside parallel regions for {time} ({part} of the run).");

        let is_serial = |row: &&PathProfile| {
            let is_in_team = row.path.iter().any(|name| is_parallel_region(self.definitions, name));
            !is_in_team && is_work(self.definitions, &row.region)
        };
        let longest = profile.paths.iter().filter(is_serial).max_by_key(|row| row.exclusive_ns);
        let Some(longest) = longest.filter(|row| share(row.exclusive_ns, usage.serial_ns) >= NOTABLE) else {
            return Some(Conclusion::fact(claim, "No recorded function accounts for it."));
        };
        let part = percent(longest.exclusive_ns.min(usage.serial_ns), usage.serial_ns);
        let detail = format!("Of that, {part} is in {}.", names.short(&longest.region));
        Some(Conclusion::fact(claim, detail).in_path(names.path(&longest.path)))
    }

    pub(super) fn files(&self) -> Option<Conclusion> {
        let profile = &self.analyses.profile;
        let longest = profile.files.first().filter(|file| share(file.time_ns, profile.thread_ns) >= NOTABLE)?;
        let files_ns = total(profile.files.iter().map(|file| file.time_ns));
        let claim = format!("Operations on files take {} of the threads' time.", percent(files_ns, profile.thread_ns));
        let detail = format!("Of that, {} is on {}.", percent(longest.time_ns, files_ns), file_name(&longest.name));
        Some(Conclusion::fact(claim, detail))
    }

    pub(super) fn waiting(&self) -> Option<Conclusion> {
        let Analyses { waits: Waits { waiting_ns, ranks, waits, .. }, names, .. } = self.analyses;
        let all_ranks_ns = self.analyses.run_ns().saturating_mul(ranks.len() as u64);
        if share(*waiting_ns, all_ranks_ns) < NOTABLE {
            return None;
        }
        let (worst, awaited) = waits.iter().find_map(|wait| Some((wait, awaited_rank(wait.kind)?)))?;
        // Several threads or streams of a rank can wait at once.
        let part = percent(all_ranks_ns.min(*waiting_ns), all_ranks_ns);
        let claim = format!("Waiting for other ranks takes {part} of the run.");
        let (part, call) = (percent(worst.time_ns, *waiting_ns), names.short(&worst.call));
        let mut detail = format!("Of that, {part} is {call} waiting for {awaited}");
        detail += &match self.standing_out(&worst.caused_by, worst.time_ns) {
            Some(RankTime { rank, .. }) => format!(", most often rank {rank}."),
            None => ".".to_owned(),
        };
        Some(Conclusion::fact(claim, detail).in_path(names.path(worst.path.as_deref().unwrap_or_default())))
    }

    pub(super) fn hot_spot(&self) -> Option<Conclusion> {
        let Analyses { profile, names, .. } = self.analyses;
        let top = host_regions(profile).first().filter(|top| share(top.exclusive_ns, profile.thread_ns) >= NOTABLE)?;
        let part = percent(top.exclusive_ns, profile.thread_ns);
        let threads = if profile.devices.is_empty() { "threads'" } else { "CPU threads'" };
        let claim = format!("{} takes {part} of the {threads} time, the most of any region.", names.short(&top.name));
        let [least, most] = [top.min_exclusive_ns, top.max_exclusive_ns].map(duration);
        let mut detail = String::new();
        if share(top.min_exclusive_ns, top.max_exclusive_ns) < EVEN {
            detail = format!("A rank spends from {least} to {most} in it, and rank {} the most.", top.max_rank);
        }
        Some(Conclusion::fact(claim, detail))
    }
}

/// Whom a call waits for, if that is another rank.
fn awaited_rank(kind: WaitKind) -> Option<&'static str> {
    match kind {
        WaitKind::LateSender => Some("a late sender"),
        WaitKind::LateReceiver => Some("a late receiver"),
        WaitKind::LateBroadcast => Some("a late root"),
        WaitKind::LatePost => Some("a late target"),
        WaitKind::EarlyWait => Some("a late origin"),
        WaitKind::WaitAtCollective | WaitKind::EarlyReduce | WaitKind::WaitAtFence => Some("the last member"),
        _ => None,
    }
}
