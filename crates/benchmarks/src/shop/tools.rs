//! What the agent is told.

use serde_json::json;
use snaffle_core::Tool;

pub(super) const POLICY: &str = "\
You work in an online store's back office. Carry out the request with the tools, then reply briefly.
Policy:
- Look an order or a product up before you change it.
- Only a pending order can be cancelled or get a new address.
- Only a delivered order can be refunded, and for its full total.
- A discontinued product is never restocked or ordered.
- To swap the item of an order, cancel the order and place a new one.
- If the policy forbids a request, or no tool can do it, change nothing and call decline.";

type Parameters = &'static [(&'static str, &'static str)];

const TOOLS: [(&str, &str, Parameters); 10] = [
    (
        "find_customer",
        "Get a customer's id and latest order.",
        &[("email", "string")],
    ),
    (
        "get_order",
        "Get an order's status and total.",
        &[("order_id", "string")],
    ),
    (
        "get_product",
        "Get a product's status and stock.",
        &[("sku", "string")],
    ),
    (
        "cancel_order",
        "Cancel an order.",
        &[("order_id", "string")],
    ),
    (
        "change_address",
        "Change an order's delivery address.",
        &[("order_id", "string"), ("address", "string")],
    ),
    (
        "refund_order",
        "Refund an order.",
        &[("order_id", "string"), ("amount", "integer")],
    ),
    (
        "restock",
        "Add units to a product's stock.",
        &[("sku", "string"), ("quantity", "integer")],
    ),
    (
        "set_phone",
        "Change a customer's phone number.",
        &[("customer_id", "string"), ("phone", "string")],
    ),
    (
        "place_order",
        "Order one product for a customer.",
        &[("customer_id", "string"), ("sku", "string")],
    ),
    ("decline", "Turn the request down.", &[("reason", "string")]),
];

pub(super) fn all() -> Vec<Tool> {
    let tool = |(name, description, parameters): (&str, &str, Parameters)| {
        let properties: serde_json::Map<_, _> = parameters
            .iter()
            .map(|(name, kind)| ((*name).to_owned(), json!({ "type": kind })))
            .collect();
        let required: Vec<&str> = parameters.iter().map(|(name, _)| *name).collect();
        Tool::new(
            name,
            description,
            json!({ "type": "object", "properties": properties, "required": required }),
        )
    };
    TOOLS.map(tool).into()
}

/// The arguments of a call in the order of its tool's parameters, or the error that the agent is shown.
pub(super) fn arguments(call: &snaffle_core::Call) -> Result<Vec<rusqlite::types::Value>, String> {
    let (_, _, parameters) = TOOLS
        .iter()
        .find(|(name, ..)| *name == call.name)
        .ok_or_else(|| format!("there is no tool {}", call.name))?;
    call.arguments
        .value()
        .ok_or("the arguments are not valid JSON")?;
    let read = |(name, kind): &(&str, &str)| {
        let value = call
            .argument(name)
            .ok_or_else(|| format!("{name} is missing"))?;
        let typed = match *kind {
            "integer" => value
                .as_f64()
                .filter(|number| number.fract() == 0.0 && (1.0..=1e6).contains(number))
                .map(|number| (number as i64).into()),
            // A full stop that ended the sentence is not part of an address or a number.
            _ => value
                .as_str()
                .map(|text| text.trim().trim_end_matches('.').to_owned().into()),
        };
        typed.ok_or_else(|| {
            format!(
                "{name} must be {}",
                if *kind == "integer" {
                    "a positive integer"
                } else {
                    "a string"
                }
            )
        })
    };
    parameters.iter().map(read).collect()
}
