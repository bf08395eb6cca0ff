// The ranking of `locate` without embeddings. `locate/` in the crate explains each step and each constant.

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const largest = (numbers, least) => numbers.reduce((most, number) => Math.max(most, number), least);
const rarity = (holders, all) => Math.log(1 + (all - holders + 0.5) / (holders + 0.5));
const saturate = (count, length, effect) => (count * 2.2) / (count + 1.2 * (1 - effect + effect * length));
const RELATIVE = ["body", "coverage", "compound", "name", "head", "file", "path", "folder", "stage", "implied_body", "implied_name"];
const PASSED = ["same_file", "same_type", "calls", "state", "twin"];

const rankedIds = [...units.keys()].filter((id) => units[id].search);
const folders = files.map(({ path }) => path.replace(/[^/]*$/, ""));
const folderNumbers = folders.map((folder) => folders.indexOf(folder));
const callers = units.map(() => []);
units.forEach((unit, id) => unit.uses.forEach((other) => callers[other].push(id)));
const unitsOf = (register) => [...new Set([...register.writes, ...register.reads].map((touch) => touch.unit))];
const registersOf = units.map(() => []);
registers.forEach((register, number) => unitsOf(register).forEach((id) => registersOf[id].push(number)));

function bm25(query, documents) {
  const all = documents.filter((document) => document.length > 0).length;
  const meanLength = sum(documents.map((document) => document.length)) / Math.max(all, 1) + 1;
  const weights = query.words.map((word, place) =>
    word.form === "implied" ? 0 : word.weight * rarity(documents.filter((document) => document.counts[place] > 0).length, all));
  return documents.map(({ counts, length }) =>
    sum(weights.map((weight, place) => weight * saturate(counts[place], length / meanLength, 0.75))));
}

function addWords(signals, search, query, { counts, inPath, wordWeights, meanLength }) {
  query.words.forEach((word, place) => {
    const weight = wordWeights[place];
    const inBody = weight * saturate(counts[place], search.length / meanLength, 0.6);
    const inName = Number(search.name_terms.includes(word.term));
    if (word.form === "implied") {
      signals.implied_body += inBody;
      signals.implied_name += weight * Math.max(inName, 0.5 * inPath[place]);
      return;
    }
    signals[word.form === "compound" ? "compound" : "body"] += inBody;
    if (counts[place] > 0) {
      signals.coverage += weight;
      signals.head += weight * search.head_terms.includes(word.term);
    }
    signals.name += weight * inName;
    signals.name_share += inName / Math.max(search.name_terms.length, 1);
  });
  signals.named = Number(query.names.includes(search.own_name));
  signals.owner_named = Number(query.names.includes(search.owner));
  signals.uses_named = Number(query.nameTerms.some((name) => search.terms.includes(name)));
  signals.implied_step = largest(query.behaviours.map(({ step }) => (search.evidence.whole[step] ?? 0) / 100), 0);
}

function loosenessOf(query, wordWeights, allCounts) {
  const weights = wordWeights.map((weight, place) => (query.words[place].form === "single" ? weight : 0));
  const held = allCounts.map((counts) => sum(weights.filter((_, place) => counts[place] > 0))).sort((a, b) => b - a).slice(0, 5);
  const share = sum(held) / Math.max(held.length, 1) / Math.max(sum(weights), 1e-6);
  return Math.min(1, Math.max(0, (0.65 - share) / (0.65 - 0.3)));
}

function matchWords(query) {
  const countsOf = ({ terms, counts }) => query.words.map((word) => counts[terms.indexOf(word.term)] ?? 0);
  const allCounts = rankedIds.map((id) => countsOf(units[id].search));
  const empty = () => ({ counts: query.words.map(() => 0), length: 0 });
  const [fileTexts, paths, folderTexts, stageTexts] = [files, files, files, stages].map((list) => list.map(empty));
  rankedIds.forEach((id, row) => {
    const { file, stage, search } = units[id];
    for (const document of [fileTexts[file], folderTexts[folderNumbers[file]], stageTexts[stage]]) {
      document.length += search.length;
      allCounts[row].forEach((count, place) => (document.counts[place] += count));
    }
    paths[file] = { counts: query.words.map((word) => Number(files[file].path_terms.includes(word.term))), length: 1 };
  });
  const wordWeights = query.words.map((word, place) =>
    word.weight * rarity(allCounts.filter((counts) => counts[place] > 0).length, rankedIds.length));
  const meanLength = sum(fileTexts.map((file) => file.length)) / Math.max(rankedIds.length, 1) + 1;
  const [byFile, byPath, byFolder, byStage] = [fileTexts, paths, folderTexts, stageTexts].map((documents) => bm25(query, documents));

  const candidates = rankedIds.map((id, row) => {
    const { file, stage, search } = units[id];
    const signals = Object.fromEntries(map.signals.map((name, place) => [name, search.standing[place]]));
    addWords(signals, search, query, { counts: allCounts[row], inPath: paths[file].counts, wordWeights, meanLength });
    Object.assign(signals, { file: byFile[file], path: byPath[file], folder: byFolder[folderNumbers[file]], stage: byStage[stage] });
    signals.file_size = Math.log1p(fileTexts[file].length) / 4;
    return { id, signals, isTouched: byFile[file] + byPath[file] + signals.implied_body + signals.implied_name > 0 };
  });
  for (const name of RELATIVE) {
    const most = largest(candidates.map(({ signals }) => signals[name]), 1e-6);
    for (const { signals } of candidates) signals[name] /= most;
  }
  const namesCode = candidates.some(({ signals }) => signals.named + signals.uses_named > 0);
  const looseness = loosenessOf(query, wordWeights, allCounts) * (namesCode ? 0.2 : 1);
  return { candidates: candidates.filter(({ isTouched }) => isTouched), looseness };
}

function order(candidates, weights) {
  const scores = candidates.map(({ id, signals }) =>
    sum(map.signals.map((name, place) => signals[name] * weights[place])) - units[id].search.handicap * (1 - signals.named));
  const best = largest(scores, -Infinity);
  const total = sum(scores.map((score) => Math.exp(score - best)));
  return candidates.map(({ id }, place) => ({ id, share: Math.exp(scores[place] - best) / total })).sort((a, b) => b.share - a.share);
}

function linksOf(seed) {
  const { file, kind, uses, search } = units[seed];
  const family = (id) => units[id].name.replace(/\.[^.]*$/, "");
  const isNamesake = (id) => id !== seed && units[id].search.has_namesakes && units[id].search.own_name === search.own_name && units[id].kind === kind;
  const state = registersOf[seed].map((number) => unitsOf(registers[number])).filter((others) => others.length <= 40);
  return [
    ["same_type", files[file].units.filter((id) => family(id) === family(seed))],
    ["same_file", files[file].units],
    ["calls", callers[seed]],
    ["calls", uses],
    ["twin", rankedIds.filter(isNamesake)],
    ...state.map((others) => ["state", others]),
  ];
}

function widen(seeds, candidates) {
  const signalsOf = new Map(candidates.map(({ id, signals }) => [id, signals]));
  for (const { id: seed, share } of seeds) {
    for (const [name, others] of linksOf(seed)) {
      for (const other of others.filter((other) => other !== seed && signalsOf.has(other))) {
        signalsOf.get(other)[name] += share / Math.max(Math.sqrt(others.length), 1);
      }
    }
  }
  for (const { signals } of candidates) {
    for (const name of PASSED) signals[name] = Math.log1p(100 * signals[name]) / 4;
  }
}

// The units' numbers, best first.
function locate(request) {
  const { candidates, looseness } = matchWords(parseQuery(request));
  const weights = map.weights.map(([literal, loose]) => literal + looseness * (loose - literal));
  widen(order(candidates, weights).slice(0, 30), candidates);
  const named = new Set();
  const isNew = (key) => !named.has(key) && named.add(key);
  return order(candidates, weights).slice(0, 300).map(({ id }) => id).filter((id) => isNew(`${units[id].file} ${units[id].name}`));
}
