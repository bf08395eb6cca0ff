const PAGE_ROWS = 100;
const outcomeOf = (row) => row.reward === null ? "unscored" : row.reward >= 1 ? "solved" : "failed";
const outcomeMark = (row) => h("span", { class: { solved: "gain", failed: "loss", unscored: "soft" }[outcomeOf(row)] }, outcomeOf(row));

function episodesView(query) {
  const results = h("div", {});
  const draw = (shown = PAGE_ROWS) => {
    const words = (query.get("q") ?? "").toLowerCase().split(/\s+/).filter(Boolean);
    const is = (name, test) => !query.get(name) || test(query.get(name));
    const rows = report.episodes.filter((row) =>
      is("set", (set) => row.set.place === Number(set)) && is("outcome", (outcome) => outcomeOf(row) === outcome) && is("cause", (cause) => row.cause === cause)
      && is("rule", (rule) => row.rules.includes(rule)) && words.every((word) => `${row.task} ${row.request}`.toLowerCase().includes(word)));
    results.replaceChildren(h("div", {},
      h("p", { class: "soft", role: "status" }, `${count(rows.length)} episodes`),
      table("episodes", ["task", "outcome", "cause", "request", "run", ">rules", ">tokens"], rows, (row) =>
        [link(row.task, "episode", { id: row.id }), outcomeMark(row), row.cause, row.request, soft(setName(row.set)), row.rules.length, count(row.tokens)], shown),
      rows.length > shown && h("p", {}, h("button", { click: () => draw(shown + 5 * PAGE_ROWS) }, "Show more"))));
  };
  const filter = (name) => (event) => {
    query.set(name, event.target.value);
    history.replaceState(null, "", `#episodes?${query}`);
    draw();
  };
  const choice = (name, all, options) => h("select", { "aria-label": name, change: filter(name) },
    [["", all], ...options].map(([value, text]) => h("option", { value, selected: String(value) === (query.get(name) ?? "") }, text ?? value)));
  const plain = (values) => [...new Set(values)].sort().map((value) => [value]);
  draw();
  return [h("h1", {}, "Episodes"), h("div", { class: "controls" },
    h("input", { type: "search", "aria-label": "search", placeholder: "Search tasks and requests (press /)", value: query.get("q"), input: filter("q") }),
    choice("set", "any run", report.sets.map((set) => [set.place, setName(set)])), choice("outcome", "any outcome", plain(["solved", "failed", "unscored"])),
    choice("cause", "any cause", plain(report.sets.flatMap((set) => Object.keys(set.causes)))), choice("rule", "any rule", plain(report.sets.flatMap((set) => Object.keys(set.rules)))),
  ), results];
}

const callText = (call) => `${call.name} ${call.written ?? call.arguments.malformed ?? JSON.stringify(call.arguments.parsed)}`;
const replyText = (reply) => [reply.text, ...reply.calls.map(callText)].filter(Boolean).join("\n");
const messageText = (message) => message.role === "assistant" ? replyText(message) : message.text ?? message.content;
const roleName = (message) => ({ assistant: "model", tool: "result", user: "user" })[message.role];
const turn = (label, text, kind = "") => h("div", { class: `turn ${kind}` }, h("small", {}, label), h("pre", {}, text));
const preamble = (label, event) => h("details", { class: "turn" }, h("summary", { class: "soft" }, `${label}, and ${event.tools.length} tools`),
  h("pre", {}, [event.system, ...event.tools.map((tool) => `${tool.name}: ${tool.description} ${JSON.stringify(tool.parameters)}`)].join("\n\n")));

// What the model saw of an event and what the client saw; or one note across both.
function sides(event) {
  const both = (label, text) => [turn(label, text), turn(label, text, "same")];
  const { message, reply, fate } = event;
  switch (event.event) {
    case "start": return [preamble(`${event.agent ?? ""} system text`, event), null];
    case "contract": return [preamble("amended system text", event), null];
    case "received": return event.shown ? [turn(`${roleName(message)}, as the model saw it`, event.shown), turn(`${roleName(message)}, as the client sent it`, messageText(message))] : both(roleName(message), messageText(message));
    case "hidden": return [turn(`${roleName(message)}, from the harness`, messageText(message), "hidden"), null];
    case "withheld": return [null, turn("result", messageText(message))];
    case "relayed": return [null, turn("fused call", replyText(reply))];
    case "issued": return both("harness, in the model's place", replyText(reply));
    case "compacted": return [turn(`in place of messages ${event.start + 1} to ${event.end}`, event.digest.map(messageText).join("\n"), "hidden"), null];
    case "consulted": return [turn("helper model", event.reply?.text ?? "no answer", "hidden"), null];
    case "stop": return both("stopped", event.reason.message ?? "out of steps");
    case "generated": {
      if (fate === "passed") return both("model", replyText(reply));
      const handed = fate.repaired ?? fate.divided?.handed;
      return [turn(typeof fate === "string" ? `model, ${fate}` : "model, as written", replyText(reply), handed ? "" : "hidden"), handed && turn("model, as the client got it", replyText(handed))];
    }
    default: return [];
  }
}

const mark = (done) => h("div", { class: "turn intervention", tabindex: 0 },
  h("small", {}, h("b", {}, done.rule), ` · ${done.layer} · ${done.effect}`, !done.applied && ` · not applied: ${done.withheld}`),
  h("pre", {}, done.before && `${done.before}\n→ `, done.after));

// A worked example is many hidden turns in a row, which would bury the episode.
function folded(events) {
  const runs = [];
  for (const event of events) {
    if (event.event === "hidden" && runs.at(-1)?.[0].event === "hidden") runs.at(-1).push(event);
    else runs.push([event]);
  }
  return runs.map((run) => run[0].event === "intervention" ? [mark(run[0])] : run.length < 3 ? sides(run[0]).map((side, place) => place ? side : run.map((event) => sides(event)[0])) :
    [h("details", { class: "turn hidden" }, h("summary", { class: "soft" }, `${run.length} turns that only the model sees`), run.map((event) => sides(event)[0])), null]);
}

async function episodeView(query) {
  const [row, other] = ["id", "beside"].map((name) => report.episodes.find((row) => row.id === Number(query.get(name))));
  if (!row) return h("p", {}, "There is no such episode.");
  const load = async (row) => (await unpack(`block-${Math.floor(row.place / report.block)}`))[row.place % report.block];
  const about = (row, { diagnosis }) => h("p", {}, outcomeMark(row), ` · ${setName(row.set)} · ${count(row.tokens)} tokens`,
    diagnosis && soft(` · earliest cause, at step ${diagnosis.step}: ${diagnosis.kind}`));
  const [episode, second] = await Promise.all([load(row), other && load(other)]);
  const twins = report.episodes.filter((twin) => twin !== row && twin.task === row.task && twin.set.env === row.set.env);
  const column = (row, episode) => h("div", {}, about(row, episode), folded(episode.conversations.flat()).map(([first, second]) => first ?? second));
  const choose = (event) => { location.hash = `#episode?${new URLSearchParams({ id: row.id, beside: event.target.value })}`; };
  return [
    h("h1", {}, row.task),
    h("div", { class: "controls" },
      h("select", { "aria-label": "beside", change: choose }, h("option", { value: "" }, "The model's view beside the client's"),
        twins.map((twin) => h("option", { value: twin.id, selected: twin === other }, `Beside ${setName(twin.set)} (${outcomeOf(twin)})`))),
      soft("Interventions are marked in yellow; j and k step through them.")),
    other ? h("div", { class: "pair" }, column(other, second), column(row, episode)) : [
      about(row, episode), !episode.conversations.length && h("p", { class: "soft" }, "Its content was not kept."),
      h("div", { class: "pair" }, h("h3", { class: "heading" }, "What the model saw"), h("h3", { class: "heading" }, "What the client saw"),
        folded(episode.conversations.flat()).map((cells) => cells.length === 1 ? cells : cells.map((cell) => h("div", { class: cell?.classList?.contains("same") && "same" }, cell)))),
    ],
  ];
}
