//! Grouping files into stages with no model: by folder, and within a crowded folder by who calls whom.

use std::collections::{BTreeMap, HashMap};

use crate::graph::Graph;
use crate::index::File;
use crate::notes::Pin;
use crate::outline::Outline;

/// A folder with more files than this is split.
const CROWDED: usize = 14;
/// The map should fit on a page, so past this many the smallest folders join their parents.
const MAX_STAGES: usize = 40;
/// Folders and files that say where code is, and not what it does.
const PLAIN_NAMES: [&str; 11] =
    ["src", "lib", "crates", "packages", "pkg", "internal", "mod", "index", "main", "__init__", "source"];
/// Folders that could hold anything.
const VAGUE_NAMES: [&str; 10] =
    ["util", "utils", "utilities", "extra", "extras", "helpers", "common", "misc", "shared", "core"];

#[derive(Clone, Debug, Default)]
pub(crate) struct Stage {
    pub name: String,
    /// Its leading files, where the name says nothing.
    pub contents: Option<String>,
    /// From a pin, or from a model's outline.
    pub summary: Option<String>,
    pub is_given: bool,
    pub is_aside: bool,
    /// The most connected first.
    pub files: Vec<usize>,
    /// The stages that it uses, with the number of links.
    pub uses: BTreeMap<usize, usize>,
}

fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

fn stem(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default().split('.').next().unwrap_or_default()
}

fn in_words(name: &str) -> String {
    name.replace(['_', '-'], " ").split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The stages, callers before those that they call, and each file's stage. Pins come first, then the outline.
pub(crate) fn derive(files: &[File], graph: &Graph, pins: &[Pin], outline: Outline) -> (Vec<Stage>, Vec<usize>) {
    let mut links: Vec<BTreeMap<usize, usize>> = vec![BTreeMap::new(); files.len()];
    let mut weights = vec![0; files.len()];
    for (caller, callees) in graph.callees.iter().enumerate() {
        let from = graph.places[caller].0 as usize;
        for to in callees.iter().map(|callee| graph.places[*callee as usize].0 as usize).filter(|to| *to != from) {
            *links[from].entry(to).or_default() += 1;
            (weights[from], weights[to]) = (weights[from] + 1, weights[to] + 1);
        }
    }
    let mut stages: Vec<Stage> = pins
        .iter()
        .map(|pin| Stage { name: pin.name.clone(), summary: pin.summary.clone(), is_given: true, ..Stage::default() })
        .chain(outline.stages)
        .collect();
    let mut aside = Stage { name: "tests, examples and docs".into(), is_aside: true, ..Stage::default() };
    let mut folders: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    for (number, file) in files.iter().enumerate() {
        match (pins.iter().position(|pin| pin.covers(&file.path)), outline.homes.get(number)) {
            (Some(pin), _) => stages[pin].files.push(number),
            _ if file.is_aside() => aside.files.push(number),
            (_, Some(Some(chosen))) => stages[pins.len() + chosen].files.push(number),
            _ => folders.entry(folder_of(&file.path)).or_default().push(number),
        }
    }
    let shared = shared_prefix(folders.keys().copied().filter(|folder| !folder.is_empty()));
    merge_small(&mut folders, files);
    let may_split = folders.len() < MAX_STAGES;
    for (folder, mut members) in folders {
        members.sort_by_key(|file| std::cmp::Reverse(weights[*file]));
        let words: Vec<&str> =
            folder.split('/').skip(shared).filter(|part| !part.is_empty() && !PLAIN_NAMES.contains(part)).collect();
        let groups = if may_split && members.len() > CROWDED { split(&members, &links) } else { vec![members] };
        let is_split = groups.len() > 1;
        for group in groups {
            let mut leaders = group
                .iter()
                .map(|file| stem(&files[*file].path))
                .filter(|stem| !PLAIN_NAMES.contains(stem))
                .take(3)
                .collect::<Vec<_>>()
                .join(", ");
            if leaders.is_empty() {
                leaders = "entry points".into();
            }
            let is_vague = !is_split && words.last().is_some_and(|word| VAGUE_NAMES.contains(word));
            let contents = is_vague.then(|| in_words(&leaders));
            let name = match words.join(" / ") {
                place if place.is_empty() => format!("top level: {leaders}"),
                place if is_split => format!("{place}: {leaders}"),
                place => place,
            };
            stages.push(Stage { name: in_words(&name), contents, files: group, ..Stage::default() });
        }
    }
    stages.push(aside);
    stages.retain(|stage| !stage.files.is_empty());
    connect(&mut stages, &links, files.len());
    let mut used = vec![0; stages.len()];
    stages.iter().flat_map(|stage| &stage.uses).for_each(|(other, count)| used[*other] += count);
    let mut ranked: Vec<(Stage, usize)> = stages.into_iter().zip(used).collect();
    ranked.sort_by_key(|(stage, used)| {
        (stage.is_aside, (1000 * used + 1000) / (used + stage.uses.values().sum::<usize>() + 1))
    });
    let mut stages: Vec<Stage> = ranked.into_iter().map(|(stage, _)| stage).collect();
    let homes = connect(&mut stages, &links, files.len());
    (stages, homes)
}

/// How many leading folders all of them share.
fn shared_prefix<'f>(mut folders: impl Iterator<Item = &'f str>) -> usize {
    let first: Vec<&str> = folders.next().unwrap_or_default().split('/').collect();
    folders
        .map(|folder| folder.split('/').zip(&first).take_while(|(a, b)| a == *b).count())
        .min()
        .unwrap_or(first.len() - 1)
}

fn merge_small(folders: &mut BTreeMap<&str, Vec<usize>>, files: &[File]) {
    let size = |members: &[usize]| members.iter().map(|file| files[*file].units.len()).sum::<usize>();
    let mut sizes: std::collections::BTreeSet<(usize, &str)> =
        folders.iter().map(|(folder, members)| (size(members), *folder)).collect();
    while let Some((units, folder)) = sizes.pop_first() {
        let is_tiny = units < 6 && folders.len() > 3;
        if !folder.is_empty() && (is_tiny || folders.len() > MAX_STAGES) {
            let members = folders.remove(folder).unwrap_or_default();
            let parent = folders.entry(folder_of(folder)).or_default();
            sizes.remove(&(size(parent), folder_of(folder)));
            parent.extend(members);
            sizes.insert((size(parent), folder_of(folder)));
        }
    }
}

/// Joins the most tightly linked files first, up to a size. What stays alone goes together.
fn split(members: &[usize], links: &[BTreeMap<usize, usize>]) -> Vec<Vec<usize>> {
    let places: HashMap<usize, usize> = members.iter().enumerate().map(|(place, file)| (*file, place)).collect();
    let mut pairs: Vec<(usize, usize, usize)> = Vec::new();
    for (place, file) in members.iter().enumerate() {
        pairs.extend(links[*file].iter().filter_map(|(other, count)| Some((*count, place, *places.get(other)?))));
    }
    pairs.sort_by_key(|pair| std::cmp::Reverse(*pair));
    let most = (CROWDED * 2 / 3).max(members.len() / 5);
    let (mut homes, mut groups): (Vec<usize>, Vec<Vec<usize>>) =
        (0..members.len()).map(|place| (place, vec![place])).unzip();
    for (_, a, b) in pairs {
        let (kept, gone) = (homes[a].min(homes[b]), homes[a].max(homes[b]));
        if kept != gone && groups[kept].len() + groups[gone].len() <= most {
            let moved = std::mem::take(&mut groups[gone]);
            moved.iter().for_each(|place| homes[*place] = kept);
            groups[kept].extend(moved);
        }
    }
    let (mut groups, rest): (Vec<_>, Vec<_>) = groups.into_iter().partition(|group| group.len() > 2);
    groups.push(rest.concat());
    groups.iter_mut().for_each(|group| group.sort_unstable());
    groups.into_iter().map(|group| group.into_iter().map(|place| members[place]).collect()).collect()
}

fn connect(stages: &mut [Stage], links: &[BTreeMap<usize, usize>], files: usize) -> Vec<usize> {
    let mut homes = vec![0; files];
    for (number, stage) in stages.iter().enumerate() {
        stage.files.iter().for_each(|file| homes[*file] = number);
    }
    for (number, stage) in stages.iter_mut().enumerate() {
        stage.uses.clear();
        for (other, count) in
            stage.files.iter().flat_map(|file| &links[*file]).filter(|(other, _)| homes[**other] != number)
        {
            *stage.uses.entry(homes[*other]).or_default() += count;
        }
    }
    homes
}
