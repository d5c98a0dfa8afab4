//! Dimemas configuration files.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::str::FromStr;

use tracekit_core::{Error, IoContext, Place, Result, limits, text};

use super::collectives::{CollectiveTable, DIMEMAS_NUMBERING, Size};
use super::{CollectiveModel, Hardware, Level, Links, Network, Placement};
use crate::what_if::{Change, Effect, Target};

const SIGNATURE: &str = "#DIMEMAS_CONFIGURATION";
/// Enough to list a node for each of the most ranks that a trace can have.
const FILE_BYTES: usize = 64 << 20;
/// Dimemas' unit of bandwidth, per second.
const MEBIBYTE: f64 = (1 << 20) as f64;

pub(super) fn read(path: &Path) -> Result<Network> {
    let mut settings = Settings::default();
    let mut signed = false;
    for_each_line(path, |line| match std::mem::replace(&mut signed, true) {
        true if line.starts_with('#') => Ok(()),
        true => settings.apply(line),
        false if line.eq_ignore_ascii_case(SIGNATURE) => Ok(()),
        false if line.starts_with("SDDFA") => {
            Err(Error::unsupported("this is the format of Dimemas 5.2 and older; update it with DimemasUpdateCFG"))
        }
        false => Err(Error::unsupported(format!("not a Dimemas configuration, which begins with {SIGNATURE}"))),
    })?;
    let mut network = settings.network().map_err(|error| error.in_file(path))?;
    if let Some(name) = &settings.communications {
        let candidates = [path.with_file_name("").join(name), name.into()];
        let Some(file) = candidates.iter().find(|candidate| candidate.is_file()) else {
            let problem = format!("its communications file {name:?} is neither beside it nor in the current folder");
            return Err(Error::unsupported(problem).in_file(path));
        };
        for_each_line(file, |line| apply_communication(line, &mut network.collectives))?;
    }
    Ok(network)
}

/// A small text file, with line feeds for CRLF.
pub(super) fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(FILE_BYTES as u64 + 1).read_to_end(&mut bytes)).in_file(path)?;
    limits::check("bytes or more", bytes.len() as u64, FILE_BYTES).map_err(|error| error.in_file(path))?;
    if bytes.contains(&0) {
        return Err(Error::unsupported("this is binary data or UTF-16; save it as UTF-8 text").in_file(path));
    }
    Ok(String::from_utf8_lossy(text::without_bom(&bytes)).replace("\r\n", "\n"))
}

/// Visits the lines that hold more than space and `/* */` comments, and names the line of an error.
fn for_each_line(path: &Path, mut visit: impl FnMut(&str) -> Result<()>) -> Result<()> {
    let text = read_text(path)?;
    let mut comment_since = None;
    for (number, mut rest) in (1..).zip(text.split(['\n', '\r'])) {
        let mut line = String::new();
        while let Some((before, after)) = rest.split_once(if comment_since.is_some() { "*/" } else { "/*" }) {
            if comment_since.take().is_none() {
                line.push_str(before);
                comment_since = Some(number);
            }
            rest = after;
        }
        if comment_since.is_none() {
            line.push_str(rest);
        }
        if !line.trim().is_empty() {
            visit(line.trim()).map_err(|error| error.at(path, Place::Line(number)))?;
        }
    }
    comment_since.map_or(Ok(()), |line| Err(Error::unsupported("this comment never ends").at(path, Place::Line(line))))
}

fn not_modelled(setting: impl std::fmt::Display) -> Error {
    Error::unsupported(format!("not modelled: {setting}"))
}

/// The fields of a record, in order. Those of a nested list count as the record's own.
struct Fields<'a>(Box<dyn Iterator<Item = &'a str> + 'a>);

impl<'a> Fields<'a> {
    /// Splits `"name" {field, field};;`.
    fn of_record(line: &'a str) -> Option<(&'a str, Self)> {
        let (name, body) = line.strip_prefix('"')?.split_once('"')?;
        let body = body.trim_end_matches([';', ' ', '\t']).trim_start().strip_prefix('{')?.strip_suffix('}')?;
        let mut quoted = false;
        let fields = body.split(move |character| {
            quoted ^= character == '"';
            !quoted && matches!(character, ',' | '{')
        });
        Some((name, Self(Box::new(fields.map(|field| field.trim_end_matches('}').trim().trim_matches('"'))))))
    }

    fn text(&mut self, what: &str) -> Result<&'a str> {
        self.0.next().ok_or_else(|| Error::unsupported(format!("the line ends before its {what}")))
    }

    fn parsed<T: FromStr>(&mut self, what: &str, expected: &str, valid: impl Fn(&T) -> bool) -> Result<T> {
        let field = self.text(what)?;
        let wrong = || Error::unsupported(format!("the {what} must be {expected}, not `{field:.40}`"));
        field.parse().ok().filter(valid).ok_or_else(wrong)
    }

    fn count(&mut self, what: &str) -> Result<u32> {
        self.parsed(what, "a whole number", |_| true)
    }

    fn quantity(&mut self, what: &str) -> Result<f64> {
        self.parsed(what, "a number, zero or more", |value: &f64| (0.0..1e30).contains(value)).map(f64::abs)
    }

    fn latency_ns(&mut self, what: &str) -> Result<f64> {
        Ok(self.quantity(what)? * 1e9)
    }

    fn ns_per_byte(&mut self, what: &str) -> Result<f64> {
        self.quantity(what).map(|bandwidth| if bandwidth == 0.0 { 0.0 } else { 1e9 / (MEBIBYTE * bandwidth) })
    }

    fn links(&mut self, level: &str) -> Result<Links> {
        Ok(Links::new(self.count(&format!("{level} input links"))?, self.count(&format!("{level} output links"))?))
    }

    fn only_machine(&mut self) -> Result<()> {
        if self.count("machine id")? == 0 { Ok(()) } else { Err(not_modelled("more than one machine")) }
    }

    /// A field too many usually means a decimal comma, which has shifted the others.
    fn end(mut self) -> Result<()> {
        self.0.next().map_or(Ok(()), |_| Err(Error::unsupported("the line has too many fields")))
    }
}

struct Environment {
    nodes: u32,
    ns_per_byte: f64,
    buses: u32,
    model: CollectiveModel,
}

#[derive(Clone, Copy, PartialEq)]
struct Node {
    processors: u32,
    cpu_ratio: f64,
    intra: Level,
    latency_ns: f64,
    links: Links,
}

#[derive(Default)]
enum Mapping {
    #[default]
    FillNodes,
    Interleaved,
    Given(Placement),
}

#[derive(Default)]
struct Settings {
    environment: Option<Environment>,
    node: Option<Node>,
    mapping: Option<Mapping>,
    communications: Option<String>,
    modules: Vec<Change>,
}

impl Settings {
    fn apply(&mut self, line: &str) -> Result<()> {
        let Some((name, mut fields)) = Fields::of_record(line) else {
            return Err(Error::unsupported("expected a whole record on the line: \"name\" {field, field};;"));
        };
        match name.to_ascii_lowercase().as_str() {
            "wide area network information" => {
                fields.text("name")?;
                let machines = fields.count("number of machines")?;
                if machines > 1 { Err(not_modelled("a wide area network of several machines")) } else { Ok(()) }
            }
            "environment information" => self.set_environment(fields),
            "node information" => fields.only_machine().and_then(|()| self.add_node(fields)),
            "multi node information" => {
                fields.only_machine()?;
                fields.count("number of nodes")?;
                self.add_node(fields)
            }
            "predefined mapping information" => self.set_mapping(predefined_mapping(fields)?),
            "mapping information" => self.set_mapping(listed_mapping(fields)?),
            "configuration files" => self.set_files(fields),
            // File operations keep their measured length, as they do in Dimemas.
            "file system parameters" => Ok(()),
            "modules information" => self.add_module(fields),
            "dedicated connection information" | "accelerator node information" => {
                Err(not_modelled(format_args!("{name:?}")))
            }
            _ => Err(Error::unsupported(format!("unknown record `{name:.60}`"))),
        }
    }

    fn set_environment(&mut self, mut fields: Fields<'_>) -> Result<()> {
        fields.text("machine name")?;
        fields.only_machine()?;
        fields.text("architecture")?;
        let nodes = fields.parsed("number of nodes", "1 or more", |&nodes: &u32| nodes > 0)?;
        let (ns_per_byte, buses) = (fields.ns_per_byte("bandwidth")?, fields.count("number of buses")?);
        let model = match fields.parsed("collective model", "1, 2 or 3", |model: &u8| (1..=3).contains(model))? {
            1 => CollectiveModel::Constant,
            2 => CollectiveModel::Linear,
            _ => CollectiveModel::Logarithmic,
        };
        fields.end()?;
        match self.environment.replace(Environment { nodes, ns_per_byte, buses, model }) {
            Some(_) => Err(not_modelled("a second \"environment information\"")),
            None => Ok(()),
        }
    }

    fn add_node(&mut self, mut fields: Fields<'_>) -> Result<()> {
        fields.text("architecture")?;
        let node = Node {
            processors: fields.parsed("number of processors", "1 or more", |&processors: &u32| processors > 0)?,
            cpu_ratio: fields.quantity("CPU ratio")?,
            intra: Level {
                latency_ns: fields.latency_ns("intra-node latency")?,
                ns_per_byte: fields.ns_per_byte("intra-node bandwidth")?,
                buses: fields.count("number of intra-node buses")?,
                links: fields.links("intra-node")?,
            },
            latency_ns: fields.latency_ns("inter-node latency")?,
            links: fields.links("inter-node")?,
        };
        fields.quantity("wide area latency")?;
        fields.end()?;
        if *self.node.get_or_insert(node) == node { Ok(()) } else { Err(not_modelled("nodes that differ")) }
    }

    fn add_module(&mut self, mut fields: Fields<'_>) -> Result<()> {
        let event_type = fields.count("event type")?;
        let value = fields.parsed("event value", "a whole number", |_| true)?;
        let ratio = fields.quantity("speed ratio")?;
        fields.end()?;
        // As for the processors, a ratio of 0 removes the computation.
        let effect = Effect::SpeedUp(if ratio == 0.0 { f64::INFINITY } else { ratio });
        self.modules.push(Change { target: Target::Paraver { event_type, value }, effect });
        Ok(())
    }

    fn set_mapping(&mut self, mapping: Mapping) -> Result<()> {
        self.mapping.replace(mapping).map_or(Ok(()), |_| Err(not_modelled("a mapping for a second application")))
    }

    fn set_files(&mut self, mut fields: Fields<'_>) -> Result<()> {
        for what in ["scheduler file", "file system file", "communications file", "sensitivity file"] {
            match fields.text(what)?.trim() {
                "" => {}
                name if what == "communications file" => self.communications = Some(name.to_owned()),
                name => return Err(not_modelled(format_args!("the {what} `{name:.200}`"))),
            }
        }
        fields.end()
    }

    fn network(&mut self) -> Result<Network> {
        let missing = |record: &str| Error::unsupported(format!("there is no {record:?} record"));
        let environment = self.environment.as_ref().ok_or_else(|| missing("environment information"))?;
        let &Environment { nodes, ns_per_byte, buses, model } = environment;
        let node = self.node.ok_or_else(|| missing("multi node information"))?;
        Ok(Network {
            inter: Level { latency_ns: node.latency_ns, ns_per_byte, links: node.links, buses },
            intra: node.intra,
            placement: match self.mapping.take().unwrap_or_default() {
                Mapping::FillNodes => Placement::Blocks(node.processors),
                Mapping::Interleaved => Placement::Interleaved(nodes),
                Mapping::Given(placement) => placement,
            },
            hardware: Some(Hardware { nodes, processors: node.processors }),
            collectives: CollectiveTable::uniform(model),
            cpu_ratio: node.cpu_ratio,
            changes: std::mem::take(&mut self.modules),
        })
    }
}

/// The trace's name may precede the mapping.
fn predefined_mapping(fields: Fields<'_>) -> Result<Mapping> {
    let name = fields.0.last().unwrap_or_default().trim().to_ascii_uppercase();
    let per_node = name.strip_suffix("TASKS_PER_NODE").and_then(|count| count.trim().parse().ok());
    match (name.as_str(), per_node) {
        ("FILL_NODES", _) => Ok(Mapping::FillNodes),
        ("INTERLEAVED", _) => Ok(Mapping::Interleaved),
        (_, Some(ranks @ 1..)) => Ok(Mapping::Given(Placement::Blocks(ranks))),
        _ => Err(Error::unsupported(format!(
            "the mapping must be FILL_NODES, INTERLEAVED or \"n TASKS_PER_NODE\", not `{name:.40}`"
        ))),
    }
}

fn listed_mapping(mut fields: Fields<'_>) -> Result<Mapping> {
    fields.text("trace name")?;
    let tasks = fields.count("number of tasks")?;
    fields.text("list of nodes")?;
    let nodes = (0..tasks).map(|_| fields.count("node of a task")).collect::<Result<_>>()?;
    fields.end().map(|()| Mapping::Given(Placement::Listed(nodes)))
}

/// A line of the communications file.
fn apply_communication(line: &str, table: &mut CollectiveTable) -> Result<()> {
    let (setting, values) = line.split_once(':').unwrap_or((line, ""));
    let values = values.to_ascii_uppercase();
    let mut fields = Fields(Box::new(values.split_whitespace()));
    match setting.trim().to_ascii_lowercase().as_str() {
        comment if comment.starts_with('#') => Ok(()),
        "machine globalop" => {
            fields.only_machine()?;
            let number: usize = fields.parsed("collective", "0 to 15", |&number| number < DIMEMAS_NUMBERING.len())?;
            table.set(DIMEMAS_NUMBERING[number], [phase(&mut fields)?, phase(&mut fields)?]);
            fields.end()
        }
        "policy" | "machine policy" if values.ends_with("FIFO") => Ok(()),
        _ => Err(not_modelled(format_args!("`{line:.60}`"))),
    }
}

fn phase(fields: &mut Fields<'_>) -> Result<Option<(CollectiveModel, Size)>> {
    let model = match fields.text("model")? {
        "0" => None,
        "CTE" => Some(CollectiveModel::Constant),
        "LIN" => Some(CollectiveModel::Linear),
        "LOG" => Some(CollectiveModel::Logarithmic),
        other => return Err(Error::unsupported(format!("a model must be 0, CTE, LIN or LOG, not `{other:.40}`"))),
    };
    let size = match fields.text("size")? {
        "MIN" => Size::Min,
        "MAX" => Size::Max,
        "MEAN" => Size::Mean,
        "2MAX" => Size::TwiceMax,
        "S+R" => Size::Sum,
        other => {
            return Err(Error::unsupported(format!("a size must be MIN, MAX, MEAN, 2MAX or S+R, not `{other:.40}`")));
        }
    };
    Ok(model.map(|model| (model, size)))
}
