// Refuses a call if the value of a required argument has no basis in the user's last message.

const NUMBER =
  /\d|\b(zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|twenty|hundred|dozen|half|first|second|third|twice|single|next|last|past)\b/i;
// A currency, a ticker or a country, which a request names in words.
const CODE = /^[A-Z]{1,5}$/;

function stems(text) {
  return (text.toLowerCase().match(/[a-z0-9]+/g) ?? []).map((word) => word.slice(0, 4));
}

function isInvented(value, schema, request) {
  if (schema?.enum) return false;
  // A number may have been converted or worked out, so any number in the request will do.
  if (typeof value === "number") return !NUMBER.test(request);
  if (Array.isArray(value)) return value.length > 0 && value.every((item) => isInvented(item, schema?.items, request));
  if (typeof value !== "string" || CODE.test(value)) return false;
  const said = stems(request);
  return !stems(value).some((stem) => said.includes(stem));
}

export function contract({ tools }, state) {
  state.schemas = Object.fromEntries(tools.map((tool) => [tool.name, tool.parameters]));
}

export function realize({ tool, args, user }, state) {
  const schema = state.schemas[tool];
  const invented = schema?.required?.find((name) => isInvented(args[name], schema.properties?.[name], user ?? ""));
  if (invented) return { veto: `The request does not give \`${invented}\`. Ask the user for it.` };
}
