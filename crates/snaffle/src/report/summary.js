// Links to the episodes of some tasks under one harness, each beside the same task under another.
function taskLinks(tasks, about, version, other) {
  const find = (task, harness) => report.episodes.findLast((row) => row.task === task && row.set.harness === harness && row.set.model === about.model && row.set.env === about.env);
  return joined(tasks.map((task) => {
    const row = find(task, version);
    return row ? link(task, "episode", { id: row.id, beside: find(task, other)?.id ?? "" }) : task;
  }));
}
const changes = (paired, about, version, other) => [["won", "gain", "Won"], ["lost", "loss", "Lost"]].map(([key, kind, title]) =>
  paired[key].length > 0 && h("p", { "data-change": key }, h("span", { class: kind }, `${title} ${paired[key].length}: `), taskLinks(paired[key], about, version, other)));

function runsView() {
  const total = (key) => report.sets.reduce((sum, set) => sum + set[key], 0);
  const causes = ["action", "contract", "trajectory", "reasoning"];
  // Candidates that a search only passed through are on its own page.
  const main = report.sets.filter((set) => set.split !== "train" || report.names[set.harness]);
  const groups = main.flatMap((set) => set.groups.map((group) => ({ set, ...group }))).sort((a, b) => b.tasks - a.tasks);
  return [
    h("h1", {}, "Runs"),
    cards([[count(total("episodes")), "episodes"], [count(total("successes")), "solved"], [count(total("scored") - total("successes")), "failed"], [count(report.errors), "errors of the machinery"]]),
    h("h2", {}, "By model and harness, with each failure's earliest cause"),
    table("runs", ["run", ">solved", ">share", ">wrong writes", ...causes.map((cause) => `>${cause}`)], main, (set) => [
      link(setName(set), "episodes", { set: set.place }),
      set.scored ? `${set.successes} of ${set.scored}` : `${set.episodes} unscored`,
      set.scored ? `${Math.round(100 * set.successes / set.scored)}%` : "", set.wrong_writes,
      ...causes.map((cause) => set.causes[cause] ? link(set.causes[cause], "episodes", { set: set.place, cause }) : soft("0")),
    ]),
    h("h2", {}, "The commonest failures"),
    table("failures", ["what went wrong", ">tasks", "run", "what addresses it"], groups, (group) =>
      [link(group.kind, "episodes", { set: group.set.place, cause: group.cause }), group.tasks, setName(group.set), group.remedy], 15),
  ];
}

function trialView(trial, evolution) {
  const { paired } = trial;
  const lines = () => trial.diff.split("\n").map((line) => h("div", { class: { "+": "gain", "-": "loss", "@": "soft" }[line[0]] }, line || " "));
  return h("details", { class: "trial" },
    h("summary", {}, h("b", { class: trial.kept ? "gain" : "loss" }, trial.kept ? "Kept " : "Refused "), trial.title, soft(` · ${trial.layer ?? "all layers"} · ${trial.reason}`),
      paired && soft(` · won ${paired.won.length}, lost ${paired.lost.length} of ${paired.tasks}`)),
    paired && changes(paired, evolution, trial.version, trial.parent),
    trial.diff && [h("pre", { class: "diff" }, lines()), soft(`To get it back: snaffle history ${trial.version} --out DIR`)]);
}

function evolutionView() {
  const result = (evolution, { verdict, test, certificate, harness_version }) => [
    cards([
      [h("span", { class: verdict === "certified" ? "gain" : "soft" }, verdict.replace("_", " ")), `won ${certificate.paired.won.length}, lost ${certificate.paired.lost.length} of ${certificate.paired.tasks} confirm tasks`],
      ...test.tasks ? [
        [`${test.before} → ${test.after}`, `solved, of ${test.tasks} test tasks`],
        [h("span", { class: tone(test.points) }, signed(test.points)), [`points (95%: ${test.interval.map(signed).join(" to ")})`, interval(test.points, test.interval)]],
        [`${test.paired.before.wrong_writes} → ${test.paired.after.wrong_writes}`, "wrong writes"],
      ] : [],
    ]),
    changes(test.paired, evolution, harness_version, evolution.baseline),
  ];
  return [h("h1", {}, "Evolution"), !report.evolutions.length && h("p", { class: "soft" }, "This store has none. Run snaffle evolve."),
    report.evolutions.toReversed().map((evolution) => [
      h("h2", {}, `${modelName(evolution.model)} on ${evolution.env}, from ${harnessName(evolution.baseline)}`),
      evolution.results.slice(-1).map((last) => result(evolution, last)),
      h("h3", {}, "Candidates, judged on training tasks"), evolution.trials.map((trial) => trialView(trial, evolution)),
    ])];
}

function compareView() {
  // A later comparison of the same two arms replaces an earlier one.
  const latest = new Map(report.comparisons.flatMap((comparison) => comparison.cells).map((cell) => [JSON.stringify([cell.role, cell.env, cell.model, cell.before.version, cell.after.version]), cell]));
  const cells = [...latest.values()], reach = Math.max(10, ...cells.flatMap((cell) => cell.interval.map(Math.abs)));
  const controls = { same_twice: "the baseline again", retrying: "against plain retrying", idle: "with an idle model" };
  const plot = (title, roles) => [h("h2", {}, title), table(roles[0], ["harness", "model", "environment", ">solved", ">points", `loss ← 0 → gain (±${Math.ceil(reach)})`, ">95% interval", ">p", ">won", ">lost"],
    cells.filter((cell) => roles.includes(cell.role)), (cell) => [
      [cell.after.name, controls[cell.role] && soft(` ${controls[cell.role]}`)], modelName(cell.model), cell.env, `${cell.before.successes} → ${cell.after.successes} of ${cell.after.episodes}`,
      h("b", { class: tone(cell.points) }, signed(cell.points)), interval(cell.points, cell.interval, reach), cell.interval.map(signed).join(" to "),
      `${cell.p_corrected.toFixed(3)}${cell.significant ? " *" : ""}`, cell.won.length, cell.lost.length,
    ])];
  if (!cells.length) return [h("h1", {}, "Comparisons"), h("p", { class: "soft" }, "This store has none. Run snaffle compare.")];
  return [
    h("h1", {}, "Comparisons"), soft("Paired by task. * marks significance at 5% after Holm's correction."),
    plot("Each harness against the baseline", ["harness"]), plot("The harness without one part", ["without_layer", "without_rule"]), plot("Controls", Object.keys(controls)),
    h("h2", {}, "Tasks won and lost"),
    cells.filter((cell) => cell.role === "harness").map((cell) => [h("h3", {}, `${cell.after.name}, ${modelName(cell.model)}, ${cell.env}`), changes(cell, cell, cell.after.version, cell.before.version)]),
  ];
}

function rulesView() {
  const rules = report.sets.filter((set) => set.split !== "train" || report.names[set.harness]).flatMap((set) => Object.entries(set.rules).map(([rule, counts]) => ({ set, rule, counts })));
  return [h("h1", {}, "Rules"), soft("The episodes in which each fired."),
    table("rules", ["rule", "run", ">of", ">in failures", ">in others", ">times only observed"], rules, ({ set, rule, counts }) =>
      [link(rule, "episodes", { set: set.place, rule }), setName(set), set.episodes, ...counts], 500)];
}

function costView() {
  return [h("h1", {}, "Cost"), soft("Hidden retries and recalls are included. ", report.priced ? "Costs are at the prices given." : "Costs are in input tokens; give --prices for money."),
    table("cost", ["run", ">episodes", ">plain input", ">cache read", ">cache write", ">output", ">cost", ">helper's tokens", ">tokens per success"], report.sets, (set) => {
      const { input, output, cache_read, cache_write } = set.usage;
      return [link(setName(set), "episodes", { set: set.place }), set.episodes, ...[input - cache_read - cache_write, cache_read, cache_write, output].map(count),
        cost(set.usage), count(set.helper_usage.input + set.helper_usage.output), set.successes ? count((input + output) / set.successes) : ""];
    })];
}
