// The text of an event, as the model saw it and as the client did. It is what an episode shows and a search reads.

/**
 * @typedef {object} Turn
 * @property {string} label
 * @property {string} text
 * @property {boolean} [isHidden] Only the model sees it.
 * @property {boolean} [isFolded]
 */

/** @typedef {{ model?: Turn, client?: Turn }} Turns The same turn twice if both sides saw the same. */

const ROLES = { assistant: "model", tool: "result", user: "user" };

/** @param {Call} call */
export function callText(call) {
  return `${call.name} ${call.written ?? call.arguments.malformed ?? JSON.stringify(call.arguments.parsed)}`;
}

/** @param {Reply} reply */
function replyText(reply) {
  const reasoning = reply.reasoning && `[reasoning] ${reply.reasoning}\n`;
  return [reasoning, reply.text, ...reply.calls.map(callText)].filter(Boolean).join("\n");
}

/** @param {Message} message */
function messageText(message) {
  if (message.role === "assistant") return replyText(message);
  return message.role === "user" ? message.text : message.content;
}

/**
 * @param {string} label
 * @param {string} system
 * @param {Tool[]} tools
 * @returns {Turn}
 */
function preamble(label, system, tools) {
  const lines = tools.map((tool) => `${tool.name}: ${tool.description} ${JSON.stringify(tool.parameters)}`);
  return { label: `${label} (tools: ${tools.length})`, text: [system, ...lines].join("\n\n").trim(), isFolded: true };
}

/** @param {Turn} turn */
function both(turn) {
  return { model: turn, client: turn };
}

/**
 * @param {Reply} reply
 * @param {Fate} fate
 * @returns {Turns}
 */
function generatedTurns(reply, fate) {
  const text = replyText(reply);
  if (fate === "passed") return both({ label: "model", text });
  if (typeof fate === "string") return { model: { label: `model, ${fate}`, text, isHidden: true } };
  const handed = "repaired" in fate ? fate.repaired : fate.divided.handed;
  const model = { label: "model, as written", text, isHidden: !handed };
  return handed ? { model, client: { label: "model, as the client got it", text: replyText(handed) } } : { model };
}

/**
 * @param {TranscriptEvent} event
 * @returns {Turns}
 */
export function turnsOf(event) {
  switch (event.event) {
    case "start":
      return both(preamble(`${event.agent ?? ""} system text`.trim(), event.system, event.tools));
    case "contract":
      return { model: preamble("amended system text", event.system, event.tools) };
    case "tools":
      return both(preamble("the client's tools from here on", "", event.tools));
    case "received": {
      const role = ROLES[event.message.role];
      const text = messageText(event.message);
      if (event.shown === undefined) return both({ label: role, text });
      return {
        model: { label: `${role}, as the model saw it`, text: event.shown },
        client: { label: `${role}, as the client sent it`, text },
      };
    }
    case "generated":
      return generatedTurns(event.reply, event.fate);
    case "hidden": {
      const label = `${ROLES[event.message.role]}, from the harness`;
      return { model: { label, text: messageText(event.message), isHidden: true } };
    }
    case "withheld":
      return { client: { label: "result", text: messageText(event.message) } };
    case "relayed":
      return { client: { label: "fused call", text: replyText(event.reply) } };
    case "issued":
      return both({ label: "harness, in the model's place", text: replyText(event.reply) });
    case "compacted": {
      const label = `in place of messages ${event.start + 1} to ${event.end}`;
      return { model: { label, text: event.digest.map(messageText).join("\n"), isHidden: true } };
    }
    case "consulted":
      return { model: { label: "helper model", text: event.reply?.text ?? "no answer", isHidden: true } };
    case "stop":
      return both({ label: "stopped", text: event.reason.message ?? "out of steps" });
    case "intervention":
      return both({ label: event.rule, text: event.before ? `${event.before}\n→ ${event.after}` : event.after });
    default:
      return {};
  }
}

/**
 * How an episode ended, unless it simply finished.
 * @param {Content} content
 */
export function endingText({ ending }) {
  if (!ending || ending === "finished") return "";
  if (ending === "stopped") return "a rule stopped it";
  if (typeof ending === "string") return ending.replaceAll("_", " ");
  return Object.entries(ending)[0].join(": ");
}
