//! One visit to the shop: its pages, as text.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use snaffle_core::{Call, Reply, Tool};
use snaffle_runner::{Briefing, Fault, Feedback, Score, World};

use super::catalogue::Catalogue;
use super::files::Product;
use super::goals::Goal;
use super::reward;
use crate::agentbench::{first_argument, reply, tool};
use crate::dbbench::repr_text;

const SEARCH: &str = "search_action";
const CLICK: &str = "click_action";
pub(super) const SYSTEM: &str = "\
You are shopping on a website, to buy what an instruction asks for. In each turn you get the page and what can be \
done on it, and you call one tool: search_action where the page has a search bar, or click_action with one of its \
clickables. An action that is not valid changes nothing. Choose your keywords with care. You have 20 turns, so click \
\"buy now\" before they run out: a product that fits in part is worth more than none.";

const MAX_TURNS: u32 = 20;
const PAGE_SIZE: usize = 10;
const NO_CALL: &str = "No executable tool calls found! You should call a tool instead.";
const BACK: &str = "Back to Search";
const PREVIOUS: &str = "< Prev";
const NEXT: &str = "Next >";
const ITEM_BUTTONS: [&str; 4] = ["Description", "Features", "Reviews", "Buy Now"];

pub(super) fn tools() -> Vec<Tool> {
    vec![
        tool(
            SEARCH,
            "Searches the shop.",
            "keywords",
            "The words to search for.",
        ),
        tool(
            CLICK,
            "Clicks a button, a link or an option.",
            "value",
            "One of the page's clickables.",
        ),
    ]
}

enum Page {
    Search,
    Results,
    /// A product, by its place in the results.
    Item(usize),
    Details(usize, Vec<String>),
}

pub(super) struct Visit {
    catalogue: Arc<Catalogue>,
    goal: Arc<Goal>,
    page: Page,
    results: Vec<Product>,
    page_number: usize,
    chosen: BTreeMap<String, String>,
    reward: f64,
    /// The options that the reference solution has yet to choose.
    unshown: usize,
}

impl Visit {
    pub(super) fn new(catalogue: Arc<Catalogue>, goal: Arc<Goal>) -> Self {
        let results = Vec::new();
        let chosen = BTreeMap::new();
        let unshown = goal.options.len();
        Self {
            catalogue,
            goal,
            page: Page::Search,
            results,
            page_number: 1,
            chosen,
            reward: 0.0,
            unshown,
        }
    }

    fn listed(&self) -> impl Iterator<Item = (usize, &Product)> {
        self.results
            .iter()
            .enumerate()
            .skip((self.page_number - 1) * PAGE_SIZE)
            .take(PAGE_SIZE)
    }

    fn buttons(&self) -> Vec<&'static str> {
        match self.page {
            Page::Search => vec!["Search"],
            Page::Results if self.page_number == 1 => vec![BACK, NEXT],
            Page::Results => vec![BACK, PREVIOUS, NEXT],
            Page::Item(_) => [BACK, PREVIOUS].into_iter().chain(ITEM_BUTTONS).collect(),
            Page::Details(..) => vec![BACK, PREVIOUS],
        }
    }

    fn clickables(&self) -> Vec<String> {
        let mut found: Vec<_> = self.buttons().into_iter().map(str::to_lowercase).collect();
        let more: Vec<String> = match self.page {
            Page::Results => self
                .listed()
                .map(|(_, product)| product.asin.to_lowercase())
                .collect(),
            Page::Item(place) => self.results[place]
                .options
                .iter()
                .flat_map(|(_, values)| values.clone())
                .collect(),
            _ => Vec::new(),
        };
        for value in more {
            if !found.contains(&value) {
                found.push(value);
            }
        }
        found
    }

    fn text(&self) -> String {
        let price = |product: &Product| {
            product
                .prices
                .iter()
                .map(|price| format!("${price:?}"))
                .collect::<Vec<_>>()
                .join(" to ")
        };
        let buttons: Vec<String> = self.buttons().into_iter().map(String::from).collect();
        let mut parts = vec![
            "Instruction:".to_owned(),
            self.goal.text.clone(),
            buttons[0].clone(),
        ];
        match &self.page {
            Page::Search => parts.insert(0, "WebShop".into()),
            Page::Results => {
                parts.push(format!(
                    "Page {} (Total results: {})",
                    self.page_number,
                    self.results.len()
                ));
                parts.extend_from_slice(&buttons[1..]);
                parts.extend(self.listed().flat_map(|(_, product)| {
                    [product.asin.clone(), product.title.clone(), price(product)]
                }));
            }
            Page::Item(place) => {
                let product = &self.results[*place];
                parts.push(PREVIOUS.into());
                parts.extend(
                    product
                        .options
                        .iter()
                        .flat_map(|(name, values)| [name].into_iter().chain(values))
                        .cloned(),
                );
                parts.extend([
                    product.title.clone(),
                    format!("Price: {}", price(product)),
                    "Rating: N.A.".into(),
                ]);
                parts.extend_from_slice(&buttons[2..]);
            }
            Page::Details(_, texts) => {
                parts.extend([PREVIOUS.to_owned()].into_iter().chain(texts.clone()))
            }
        }
        parts
            .iter()
            .map(|part| part.trim())
            .filter(|part| !part.is_empty())
            .collect::<Vec<_>>()
            .join(" [SEP] ")
    }

    fn with_actions(&self, text: &str) -> String {
        let has_search_bar = if matches!(self.page, Page::Search) {
            "True"
        } else {
            "False"
        };
        let clickables: Vec<_> = self
            .clickables()
            .iter()
            .map(|value| repr_text(value))
            .collect();
        format!(
            "{text}\n\nAvailable Actions:\n{{'has_search_bar': {has_search_bar}, 'clickables': [{}]}}",
            clickables.join(", ")
        )
    }

    /// Whether it bought something.
    fn click(&mut self, value: &str) -> bool {
        if !self.clickables().iter().any(|clickable| clickable == value) {
            return false;
        }
        match (&self.page, value) {
            (Page::Search, _) => {}
            (_, "back to search") => self.page = Page::Search,
            (Page::Results, "next >") => self.page_number += 1,
            (Page::Results, "< prev") => self.page_number -= 1,
            (Page::Results, _) => {
                let place = self
                    .listed()
                    .find(|(_, product)| product.asin.eq_ignore_ascii_case(value))
                    .map(|(place, _)| place);
                self.page = place.map_or(Page::Results, Page::Item);
            }
            (&Page::Details(place, _), _) => self.page = Page::Item(place),
            (Page::Item(_), "< prev") => {
                (self.page, self.chosen) = (Page::Results, BTreeMap::new())
            }
            (&Page::Item(place), "description") => {
                self.page = Page::Details(place, vec![self.results[place].description.clone()])
            }
            (&Page::Item(place), "features") => {
                self.page = Page::Details(place, self.results[place].bullets.clone())
            }
            (&Page::Item(place), "reviews") => self.page = Page::Details(place, Vec::new()),
            (&Page::Item(place), "buy now") => {
                let chosen: Vec<_> = self.chosen.values().collect();
                self.reward =
                    reward::reward(&self.catalogue, &self.goal, &self.results[place], &chosen);
                return true;
            }
            (&Page::Item(place), _) => self.chosen.extend(
                self.results[place]
                    .option_of(value)
                    .map(|name| (name.clone(), value.into())),
            ),
        }
        false
    }
}

#[async_trait]
impl World for Visit {
    fn briefing(&self) -> Briefing {
        let request = format!(
            "The initial observation:\n{}",
            self.with_actions(&self.text())
        );
        Briefing {
            first_call_only: true,
            ..Briefing::new(SYSTEM, tools(), request, MAX_TURNS)
        }
    }

    async fn execute(&mut self, call: &Call) -> Result<Feedback, Fault> {
        let action = match (call.name.as_str(), first_argument(call)) {
            (SEARCH, Some(keywords)) => {
                if !keywords.is_empty() {
                    let catalogue = self.catalogue.clone();
                    let words = keywords.clone();
                    self.results = tokio::task::spawn_blocking(move || catalogue.search(&words))
                        .await
                        .map_err(Fault::new)??;
                    self.page = Page::Results;
                    self.page_number = 1;
                    self.chosen = BTreeMap::new();
                }
                format!("search[{keywords}]")
            }
            (CLICK, Some(value)) if self.click(&value.to_lowercase()) => {
                return Ok(Feedback::last("The purchase is made."));
            }
            (CLICK, Some(value)) => format!("click[{value}]"),
            _ => return Ok(Feedback::more("No valid tool call found from agent.")),
        };
        Ok(Feedback::more(format!(
            "Action: {action}\n\nObservation:\n{}",
            self.with_actions(&self.text())
        )))
    }

    async fn hear(&mut self, _text: &str) -> Result<Option<String>, Fault> {
        Ok(Some(format!(
            "Observation:\n{}",
            self.with_actions(NO_CALL)
        )))
    }

    /// Searches for the target by its title, which no shopper knows.
    async fn demonstrate(&mut self) -> Result<Option<Reply>, Fault> {
        let goal = self.goal.clone();
        let click = |value: &str| Ok(Some(reply(CLICK, "value", &value.to_lowercase())));
        match self.page {
            Page::Search => return Ok(Some(reply(SEARCH, "keywords", &goal.target.title))),
            Page::Results
                if self
                    .listed()
                    .any(|(_, product)| product.asin == goal.target.asin) =>
            {
                return click(&goal.target.asin);
            }
            Page::Results => return click(NEXT),
            _ => {}
        }
        while let Some(wanted) = self.unshown.checked_sub(1).map(|last| &goal.options[last]) {
            self.unshown -= 1;
            let offered = || goal.target.options.iter().flat_map(|(_, values)| values);
            let exact = offered().find(|value| **value == wanted.1);
            if let Some(value) = exact
                .or_else(|| offered().find(|value| reward::meets(&self.catalogue, value, wanted)))
            {
                return click(value);
            }
        }
        click("buy now")
    }

    async fn score(&mut self) -> Result<Score, Fault> {
        Ok(Score::new(self.reward, false))
    }
}
