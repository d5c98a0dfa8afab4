//! Wraps a page's data in its markup, style and script.

use serde::Serialize;
use tracekit_core::{Error, Result};

const TEMPLATE: &str = include_str!("../assets/page.html");
const STYLES: [&str; 2] = [include_str!("../assets/page.css"), include_str!("../assets/media.css")];
/// They share one scope, so each follows those whose constants it reads as it loads.
const SCRIPTS: &[&str] = &[
    include_str!("../assets/format.js"),
    include_str!("../assets/palette.js"),
    include_str!("../assets/widgets.js"),
    include_str!("../assets/plot.js"),
    include_str!("../assets/timeline/track.js"),
    include_str!("../assets/timeline/colouring.js"),
    include_str!("../assets/timeline/lines.js"),
    include_str!("../assets/timeline/view.js"),
    include_str!("../assets/timeline/panel.js"),
    include_str!("../assets/timeline/timeline.js"),
    include_str!("../assets/sections/summary.js"),
    include_str!("../assets/sections/hybrid.js"),
    include_str!("../assets/sections/over-time.js"),
    include_str!("../assets/sections/profile.js"),
    include_str!("../assets/sections/waits.js"),
    include_str!("../assets/sections/ranks.js"),
    include_str!("../assets/sections/study.js"),
    include_str!("../assets/page.js"),
];

pub(crate) fn render(page: &impl Serialize) -> Result<String> {
    let json = serde_json::to_string(page).map_err(|error| Error::unsupported(error.to_string()))?;
    // Without `<`, no name can end the script element or open a comment in it.
    let data = json.replace('<', "\\u003c");
    let frame = TEMPLATE.replace("{{style}}", &STYLES.join("\n")).replace("{{script}}", &SCRIPTS.join("\n"));
    // The data goes in last, since a name may look like a placeholder.
    Ok(frame.replace("{{data}}", &data))
}
