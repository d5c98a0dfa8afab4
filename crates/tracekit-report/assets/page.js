// Puts the page together.

function runSections(run) {
  const timeline = run.timelines.measured.rows.length > 0 ? new Timeline(run.timelines) : null;
  const causes = section("causes", "Root causes", causesSection(run));
  return [
    columns(section("conclusions", "What matters", conclusionsSection(run)), section("efficiency", "POP efficiencies", efficiencySection(run))),
    section("timeline", "Timeline", timeline?.nodes),
    section("devices", "GPUs", devicesSection(run)),
    run.has_root_cause && causes,
    section("threads", "Threads", threadsSection(run)),
    section("iterations", "Iterations", iterationsSection(run, timeline)),
    section("over-time", "Efficiency over time", overTimeSection(run)),
    section("regions", "Where the time goes", regionsSection(run)),
    section("call-tree", "Call tree", callTreeSection(run)),
    section("counters", "Counters", countersSection(run)),
    section("files", "File I/O", filesSection(run)),
    section("waits", "Waits", waitsSection(run)),
    !run.has_root_cause && causes,
    section("ranks", "Who waits for whom", ranksSection(run)),
    section("critical-path", "Critical path", criticalPathSection(run)),
    section("messages", "Messages", messagesSection(run)),
    section("findings", "Checks", findingsSection(run)),
  ];
}

function studySections(study) {
  return [
    section("conclusions", "What matters", conclusionsSection(study)),
    section("scaling-plots", "Scaling", studyPlotsSection(study)),
    section("scaling-table", "POP efficiencies by run", studyTableSection(study)),
    section("runs", "Runs", studyRunsSection(study)),
    section("findings", "Checks", findingsSection(study)),
  ];
}

const page = JSON.parse(byId("data").textContent);
document.title = `${page.title} – tracekit report`;
byId("title").textContent = page.title;
byId("facts").append(...page.facts.map(([name, value]) => element("div", "", element("dt", "", name), element("dd", "", value))));
byId("sections").append(...present(page.runs ? studySections(page) : runSections(page)));
