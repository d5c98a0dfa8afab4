//! The keywords that describe a network, a placement and changes to the program.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tracekit::{CollectiveModel, Network};

type Change = Arc<dyn Fn(Network) -> tracekit::Result<Network> + Send + Sync>;

/// A network whose files have not been read yet, since that is done without the GIL.
#[derive(Clone, Default)]
pub(crate) struct NetworkKeywords {
    config: Option<PathBuf>,
    changes: Vec<Change>,
}

impl NetworkKeywords {
    /// A keyword that is `None` counts as absent.
    pub(crate) fn new(keywords: Option<&Bound<'_, PyDict>>) -> PyResult<Self> {
        let mut network = Self::default();
        for (keyword, value) in keywords.into_iter().flatten().filter(|(_, value)| !value.is_none()) {
            match keyword.extract::<String>()?.as_str() {
                "config" => network.config = Some(std::path::absolute(value.extract::<PathBuf>()?)?),
                other => network.changes.push(change(other, &value)?),
            }
        }
        Ok(network)
    }

    pub(crate) fn build(&self) -> tracekit::Result<Network> {
        let base = self.config.as_ref().map_or_else(|| Ok(Network::ideal()), Network::from_dimemas_config)?;
        self.changes.iter().try_fold(base, |network, change| change(network))
    }
}

fn setting<V: Clone + Send + Sync + 'static>(value: V, set: fn(Network, V) -> Network) -> Change {
    Arc::new(move |network| Ok(set(network, value.clone())))
}

fn change(keyword: &str, value: &Bound<'_, PyAny>) -> PyResult<Change> {
    Ok(match keyword {
        "latency_ns" => setting(Duration::from_nanos(value.extract()?), Network::latency),
        "bandwidth" => setting(value.extract()?, Network::bandwidth),
        "links" => setting(value.extract()?, Network::links),
        "buses" => setting(value.extract()?, Network::buses),
        "intra_latency_ns" => setting(Duration::from_nanos(value.extract()?), Network::intra_node_latency),
        "intra_bandwidth" => setting(value.extract()?, Network::intra_node_bandwidth),
        "intra_links" => setting(value.extract()?, Network::intra_node_links),
        "intra_buses" => setting(value.extract()?, Network::intra_node_buses),
        "collectives" => setting(collective_model(&value.extract::<String>()?)?, Network::collectives),
        "cpu_ratio" => setting(value.extract()?, Network::cpu_ratio),
        "ranks_per_node" => setting(value.extract()?, Network::ranks_per_node),
        "placement" => placement(value)?,
        "speed_up" => setting(value.extract()?, |network, factors: BTreeMap<String, f64>| {
            factors.into_iter().fold(network, |network, (region, factor)| network.speed_up(region, factor))
        }),
        "balance" => {
            let regions = value.extract::<String>().map(|region| vec![region]).or_else(|_| value.extract())?;
            setting(regions, |network, regions: Vec<String>| regions.into_iter().fold(network, Network::balance))
        }
        _ => return Err(PyTypeError::new_err(format!("unexpected keyword argument '{keyword}'"))),
    })
}

fn collective_model(name: &str) -> PyResult<CollectiveModel> {
    match name {
        "constant" => Ok(CollectiveModel::Constant),
        "linear" => Ok(CollectiveModel::Linear),
        "logarithmic" => Ok(CollectiveModel::Logarithmic),
        _ => Err(PyValueError::new_err(format!("the models are constant, linear and logarithmic, not {name:?}"))),
    }
}

/// From `"recorded"`, a file's path, or each rank's node.
fn placement(value: &Bound<'_, PyAny>) -> PyResult<Change> {
    match value.extract::<PathBuf>() {
        Ok(word) if word == Path::new("recorded") => Ok(Arc::new(|network| Ok(network.recorded_placement()))),
        Ok(file) => {
            let file = std::path::absolute(file)?;
            Ok(Arc::new(move |network| network.placement_from_file(&file)))
        }
        Err(_) => Ok(setting(value.extract()?, Network::placement)),
    }
}
