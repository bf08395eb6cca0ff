// A request's terms, as `words.rs` and `locate/query.rs` make them.

const FILLER = new Set(map.filler.split(/\s+/));

// FNV-1a, folded to 32 bits.
function exact(name) {
  let hash = 0xcbf29ce484222325n;
  for (const byte of new TextEncoder().encode(name)) hash = BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n);
  return Number(BigInt.asUintN(32, hash ^ (hash >> 32n)));
}

// The Snowball stemmer for English, from its published definition.
const IRREGULAR = new Map(Object.entries({
  skis: "ski", skies: "sky", dying: "die", lying: "lie", tying: "tie", idly: "idl", gently: "gentl", ugly: "ugli",
  early: "earli", only: "onli", singly: "singl", sky: "sky", news: "news", howe: "howe", atlas: "atlas",
  cosmos: "cosmos", bias: "bias", andes: "andes",
}));
const WHOLE = /^(inning|outing|canning|herring|earring|proceed|exceed|succeed)$/;
const SHORT_SYLLABLE = /([^aeiouy][aeiouy][^aeiouywxY]|^[aeiouy][^aeiouy])$/;
const STEP_2 = {
  tional: "tion", enci: "ence", anci: "ance", abli: "able", entli: "ent", izer: "ize", ization: "ize", ational: "ate",
  ation: "ate", ator: "ate", alism: "al", aliti: "al", alli: "al", fulness: "ful", ousli: "ous", ousness: "ous",
  iveness: "ive", iviti: "ive", biliti: "ble", bli: "ble", ogi: "og", fulli: "ful", lessli: "less", li: "",
};
const STEP_3 = { tional: "tion", ational: "ate", alize: "al", icate: "ic", iciti: "ic", ical: "ic", ful: "", ness: "", ative: "" };
const STEP_4 = "al ance ence er ic able ible ant ement ment ent ism ate iti ous ive ize ion".split(" ");

function stem(original) {
  if (IRREGULAR.has(original)) return IRREGULAR.get(original);
  if (original.length < 3) return original;
  let word = original.replace(/^y/, "Y").replace(/([aeiouy])y/g, "$1Y");
  const regionAfter = (start) => {
    const found = word.slice(start).search(/[aeiouy][^aeiouy]/);
    return found < 0 ? word.length : start + found + 2;
  };
  const region1 = word.match(/^(gener|commun|arsen)/)?.[0].length ?? regionAfter(0);
  const region2 = regionAfter(region1);
  // The longest of the endings that the word has, and what comes before it.
  const cut = (endings) => {
    const ending = endings.filter((ending) => word.endsWith(ending)).sort((a, b) => b.length - a.length)[0] ?? "";
    return { ending, start: word.slice(0, word.length - ending.length) };
  };

  let { ending, start } = cut(["sses", "ied", "ies", "us", "ss", "s"]);
  if (ending === "sses") word = start + "ss";
  else if (ending === "ied" || ending === "ies") word = start + (start.length > 1 ? "i" : "ie");
  else if (ending === "s" && /[aeiouy]./.test(start)) word = start;
  if (WHOLE.test(word)) return word;

  ({ ending, start } = cut(["eed", "eedly", "ed", "edly", "ing", "ingly"]));
  if (ending.startsWith("eed")) {
    if (start.length >= region1) word = start + "ee";
  } else if (ending && /[aeiouy]/.test(start)) {
    word = start;
    if (/(at|bl|iz)$/.test(word)) word += "e";
    else if (/([bdfgmnprt])\1$/.test(word)) word = word.slice(0, -1);
    else if (word.length === region1 && SHORT_SYLLABLE.test(word)) word += "e";
  }
  word = word.replace(/(.[^aeiouy])[yY]$/, "$1i");

  ({ ending, start } = cut(Object.keys(STEP_2)));
  const isAllowed = ending === "ogi" ? start.endsWith("l") : ending !== "li" || /[cdeghkmnrt]$/.test(start);
  if (ending && start.length >= region1 && isAllowed) word = start + STEP_2[ending];

  ({ ending, start } = cut(Object.keys(STEP_3)));
  if (ending && start.length >= (ending === "ative" ? region2 : region1)) word = start + STEP_3[ending];

  ({ ending, start } = cut(STEP_4));
  if (ending && start.length >= region2 && (ending !== "ion" || /[st]$/.test(start))) word = start;

  ({ ending, start } = cut(["e", "l"]));
  if (ending === "e" && (start.length >= region2 || (start.length >= region1 && !SHORT_SYLLABLE.test(start)))) word = start;
  if (ending === "l" && start.length >= region2 && start.endsWith("l")) word = start;
  return word.replaceAll("Y", "y");
}

function respell(word) {
  if (Object.hasOwn(map.spelling.words, word)) return map.spelling.words[word];
  const variant = map.spelling.endings.find(([ending]) => word.endsWith(ending) && word.length - ending.length >= 3);
  return variant ? word.slice(0, -variant[0].length) + variant[1] : word;
}

const term = (word) => exact(stem(respell(word)));
const joinedTerm = (parts) => term(parts.map(respell).join(""));
const wordsOf = (text) => [...text.matchAll(/[\p{L}\p{N}_]+/gu)].filter((match) => match[0].length <= 80);
const PART_BOUNDARY = /_|(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll})|(?<=\p{N})(?=\P{N})|(?<=\P{N})(?=\p{N})/u;
const partsOf = (word) => word.split(PART_BOUNDARY).filter(Boolean).map((part) => part.toLowerCase());

function behavioursIn(text) {
  const parts = wordsOf(text).flatMap(([word]) => partsOf(word));
  const phrasings = [parts, parts.filter((part) => !FILLER.has(part))].map((words) => ` ${words.map(term).join(" ")} `);
  const isSaid = (phrase) => phrasings.some((phrasing) => phrasing.includes(` ${phrase.join(" ")} `));
  return map.behaviours.filter((behaviour) => behaviour.says.some(isSaid));
}

function parseQuery(request) {
  const words = [];
  const names = [];
  const nameTerms = [];
  function add(parts, weight, form) {
    const term = joinedTerm(parts);
    const known = words.find((word) => word.term === term);
    if (known) known.weight = Math.min(known.weight + 0.3 * weight, 1.6);
    else if (words.length < 256) words.push({ term, weight, form });
  }
  function addText(text, weight) {
    let previous = null;
    for (const { 0: word, index } of wordsOf(text)) {
      const parts = partsOf(word);
      if (parts.length > 1 || text[index - 1] === "`" || text.startsWith("()", index + word.length)) {
        names.push(exact(word));
        nameTerms.push(joinedTerm(parts));
      }
      if (parts.length > 1) add(parts, weight, "compound");
      for (const part of parts) {
        if (previous !== null && !(FILLER.has(previous) && FILLER.has(part))) add([previous, part], weight * 0.7, "compound");
        if (!FILLER.has(part)) add([part], weight, "single");
        previous = part;
      }
    }
  }
  const opening = request.split(/\n|\. /)[0];
  addText(opening, 1);
  addText(request.slice(opening.length), 0.5);
  const behaviours = behavioursIn(opening);
  for (const term of behaviours.flatMap((behaviour) => behaviour.code)) {
    if (words.every((word) => word.term !== term)) words.push({ term, weight: 1, form: "implied" });
  }
  return { words, names, nameTerms, behaviours };
}
