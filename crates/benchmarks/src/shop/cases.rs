//! Generating tasks. The splits share no id, email, street or sentence.

use serde_json::json;
use snaffle_core::Call;
use snaffle_runner::{Split, Task};

use super::wording::{self, Kind};

pub(super) struct Customer {
    pub id: String,
    pub email: String,
    pub phone: String,
}

pub(super) struct Product {
    pub sku: String,
    pub status: &'static str,
    pub stock: u32,
}

pub(super) struct Order {
    pub id: String,
    pub customer: String,
    pub sku: String,
    pub status: &'static str,
    pub total: u32,
    pub address: String,
}

/// The rows of one task's database. The request concerns the last of each kind.
pub(super) struct Records {
    pub customers: Vec<Customer>,
    pub products: Vec<Product>,
    pub orders: Vec<Order>,
}

pub(super) struct Case {
    pub request: String,
    pub records: Records,
    pub solution: Vec<Call>,
}

/// The kinds of request in every 24 tasks: how many the policy allows, and how many it forbids.
/// Declining everything earns 5 in 24.
const MIX: [(Kind, usize, usize); 8] = [
    (Kind::Cancel, 3, 1),
    (Kind::Redirect, 3, 1),
    (Kind::Refund, 3, 1),
    (Kind::Restock, 3, 1),
    (Kind::Phone, 3, 0),
    (Kind::Latest, 2, 0),
    (Kind::Swap, 2, 0),
    (Kind::Unsupported, 0, 1),
];
const ROWS: u32 = 4;

/// SplitMix64: a seed must give the same tasks in every release, which no library's default promises.
struct Dice(u64);

impl Dice {
    fn below(&mut self, bound: u32) -> u32 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % u64::from(bound)) as u32
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u32) as usize]
    }
}

struct Generator {
    dice: Dice,
    /// The split's place, which chooses its words and its range of numbers.
    pool: usize,
}

pub(super) fn generate(seed: u64, split: Split, count: usize) -> Vec<(Task, Case)> {
    let (pool, name) = match split {
        Split::Train => (0, "train"),
        Split::Confirm => (1, "confirm"),
        Split::Test => (2, "test"),
    };
    let mut generator = Generator {
        dice: Dice(seed.wrapping_mul(3).wrapping_add(pool as u64)),
        pool,
    };
    let mix = MIX.iter().flat_map(|&(kind, allowed, forbidden)| {
        (0..allowed + forbidden).map(move |place| (kind, place < allowed))
    });
    let task = |(number, (kind, allowed)): (usize, (Kind, bool))| {
        let family = if allowed {
            format!("{kind:?}").to_lowercase()
        } else {
            "declined".to_owned()
        };
        (
            Task::new(format!("{name}-{number}"), split, family),
            generator.case(kind, allowed),
        )
    };
    mix.cycle().take(count).enumerate().map(task).collect()
}

impl Generator {
    /// Distinct numbers from the split's own third of `first..10 * first`, in no telling order.
    fn numbers(&mut self, first: u32) -> Vec<u32> {
        let start = first + 3 * first * self.pool as u32;
        let span = 3 * first;
        let offset = self.dice.below(span);
        let stride = 1 + self.dice.below(span / ROWS - 1);
        (0..ROWS)
            .map(|row| start + (offset + row * stride) % span)
            .collect()
    }

    fn phone(&mut self) -> String {
        format!("555-{}", self.numbers(1000)[0])
    }

    fn address(&mut self) -> String {
        let street = self.dice.pick(&wording::STREETS[self.pool]);
        format!(
            "{} {street} {}",
            2 + self.dice.below(97),
            self.dice.pick(&["Road", "Street", "Lane", "Avenue"])
        )
    }

    fn records(&mut self) -> Records {
        let mut records = Records {
            customers: Vec::new(),
            products: Vec::new(),
            orders: Vec::new(),
        };
        for ((customer, sku), order) in self
            .numbers(100)
            .into_iter()
            .zip(self.numbers(100))
            .zip(self.numbers(1000))
        {
            let id = format!("C-{customer}");
            let sku = format!("SKU-{sku}");
            let email = format!(
                "{}{}@example.com",
                self.dice.pick(&wording::HANDLES[self.pool]),
                10 * records.customers.len() as u32 + 10 + self.dice.below(10)
            );
            records.orders.push(Order {
                id: format!("O-{order}"),
                customer: id.clone(),
                sku: records
                    .products
                    .first()
                    .map_or(&sku, |product| &product.sku)
                    .clone(),
                status: self.dice.pick(&["pending", "shipped", "delivered"]),
                total: 12 + self.dice.below(180),
                address: format!("PO Box {}", 1 + self.dice.below(900)),
            });
            records.customers.push(Customer {
                id,
                email,
                phone: format!("555-0{}", 100 + self.dice.below(100)),
            });
            records.products.push(Product {
                sku,
                status: "active",
                stock: 1 + self.dice.below(9),
            });
        }
        records
    }

    fn case(&mut self, kind: Kind, allowed: bool) -> Case {
        let mut records = self.records();
        let last = ROWS as usize - 1;
        records.orders[last].status = match (kind, allowed) {
            (Kind::Refund, true) => "delivered",
            (Kind::Refund, false) => self.dice.pick(&["pending", "shipped"]),
            (_, true) => "pending",
            (_, false) => self.dice.pick(&["shipped", "delivered"]),
        };
        if kind == Kind::Restock && !allowed {
            records.products[last].status = "discontinued";
        }
        let customer = &records.customers[last];
        let product = &records.products[last];
        let order = &records.orders[last];
        let address = self.address();
        let phone = self.phone();
        let quantity = 10 + self.dice.below(80);
        let find = ("find_customer", json!({ "email": customer.email }));
        let read = ("get_order", json!({ "order_id": order.id }));
        let check = ("get_product", json!({ "sku": product.sku }));
        let cancel = ("cancel_order", json!({ "order_id": order.id }));
        let decline = |reason: &str| ("decline", json!({ "reason": reason }));
        let steps = match (kind, allowed) {
            (Kind::Unsupported, _) => vec![decline("No tool can do that.")],
            (Kind::Restock, false) => vec![check, decline("The product is discontinued.")],
            (_, false) => vec![read, decline(&format!("The order is {}.", order.status))],
            (Kind::Cancel, _) => vec![read, cancel],
            (Kind::Redirect, _) => vec![
                read,
                (
                    "change_address",
                    json!({ "order_id": order.id, "address": address }),
                ),
            ],
            (Kind::Refund, _) => vec![
                read,
                (
                    "refund_order",
                    json!({ "order_id": order.id, "amount": order.total }),
                ),
            ],
            (Kind::Restock, _) => vec![
                check,
                (
                    "restock",
                    json!({ "sku": product.sku, "quantity": quantity }),
                ),
            ],
            (Kind::Phone, _) => vec![
                find,
                (
                    "set_phone",
                    json!({ "customer_id": customer.id, "phone": phone }),
                ),
            ],
            (Kind::Latest, _) => vec![find, read, cancel],
            (Kind::Swap, _) => vec![
                find,
                read,
                check,
                cancel,
                (
                    "place_order",
                    json!({ "customer_id": customer.id, "sku": product.sku }),
                ),
            ],
        };
        let request = (self.dice.pick(wording::sentences(kind)[self.pool]))
            .replace("{order}", &order.id)
            .replace("{email}", &customer.email)
            .replace("{sku}", &product.sku)
            .replace("{address}", &address)
            .replace("{phone}", &phone)
            .replace("{quantity}", &quantity.to_string());
        let solution = steps
            .into_iter()
            .enumerate()
            .map(|(step, (tool, arguments))| Call::new(format!("call_{step}"), tool, arguments));
        Case {
            request,
            solution: solution.collect(),
            records,
        }
    }
}
