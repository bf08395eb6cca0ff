//! The words of requests. Every table has one entry for each of train, confirm and test.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Cancel,
    Redirect,
    Refund,
    Restock,
    Phone,
    /// Cancel an order that is known only by its customer.
    Latest,
    Swap,
    Unsupported,
}

pub(super) const STREETS: [[&str; 6]; 3] = [
    ["Mill", "Harbor", "Maple", "Station", "Quarry", "Orchard"],
    ["Bridge", "Cedar", "Market", "Meadow", "Canal", "Forest"],
    ["Castle", "Willow", "Garden", "River", "Chapel", "Valley"],
];

pub(super) const HANDLES: [[&str; 6]; 3] = [
    ["otter", "finch", "badger", "heron", "lynx", "newt"],
    ["raven", "marten", "trout", "bison", "wren", "gecko"],
    ["falcon", "beaver", "moose", "panda", "crane", "viper"],
];

pub(super) fn sentences(kind: Kind) -> [&'static [&'static str]; 3] {
    match kind {
        Kind::Cancel => [
            &[
                "Please cancel order {order}.",
                "The customer no longer wants {order}. Cancel it.",
                "Order {order} was placed by mistake, can you call it off?",
                "We got a cancellation for {order}.",
                "Stop order {order}, the buyer changed their mind.",
                "{order} is not needed any more and should be cancelled.",
            ],
            &[
                "Could you cancel {order} for me?",
                "A buyer asks us to drop order {order}; they ordered twice.",
                "Cancellation request: order {order}.",
                "They found it cheaper elsewhere, so cancel {order}.",
            ],
            &[
                "I need order {order} cancelled today.",
                "Someone rang to say {order} was a mistake. Please call it off.",
                "Go ahead and cancel {order}, thanks.",
                "The buyer has backed out of order {order} and wants to cancel.",
            ],
        ],
        Kind::Redirect => [
            &[
                "Change the address of order {order} to {address}.",
                "Please send {order} to {address} instead.",
                "The customer moved. Order {order} should go to {address}.",
                "New delivery address for {order}: {address}",
                "Can you ship order {order} to {address}?",
                "Deliver {order} to {address}, the old address is wrong.",
            ],
            &[
                "Order {order} needs to be sent to {address}.",
                "Use {address} as the address for {order}.",
                "The buyer wants {order} delivered to {address} now.",
                "Reroute order {order} to {address}, please.",
            ],
            &[
                "There is a typo in the address on {order}. It should be {address}.",
                "Have order {order} shipped to {address} from now on.",
                "They are moving house, so send {order} to {address}.",
                "Set the delivery of {order} to {address}, thanks.",
            ],
        ],
        Kind::Refund => [
            &[
                "Refund order {order}.",
                "The customer wants their money back for {order}.",
                "Order {order} is faulty. Please issue a refund.",
                "Can you reimburse the buyer of {order}?",
                "We owe a full refund on order {order}.",
                "Pay back {order}, the item is damaged.",
            ],
            &[
                "A refund was requested for {order}.",
                "Give the buyer their money back on order {order}.",
                "{order} was the wrong size and must be refunded.",
                "Please repay order {order} in full.",
            ],
            &[
                "Could you process a refund for order {order}?",
                "The buyer is unhappy with {order} and asks for the money back.",
                "Order {order} has a broken part, so refund it.",
                "Reimburse {order} completely, thanks.",
            ],
        ],
        Kind::Restock => [
            &[
                "Restock {sku} with {quantity} units.",
                "We received {quantity} more of {sku}. Add them to stock.",
                "Add {quantity} units to the inventory of {sku}.",
                "A pallet of {quantity} pieces of {sku} just arrived at the warehouse.",
                "Please top up {sku} by {quantity}.",
                "Increase the stock of {sku} by {quantity}.",
            ],
            &[
                "The supplier brought {quantity} units of {sku}; book them in.",
                "Put {quantity} more {sku} into stock.",
                "{sku} is running low, restock it by {quantity}.",
                "Raise the inventory for {sku} by {quantity} pieces.",
            ],
            &[
                "Could you add {quantity} to the stock of {sku}?",
                "The warehouse took in {quantity} units of {sku} this morning.",
                "Time to restock {sku}: {quantity} pieces came in.",
                "Our inventory of {sku} should go up by {quantity}.",
            ],
        ],
        Kind::Phone => [
            &[
                "Set the phone number of {email} to {phone}.",
                "{email} has a new phone: {phone}",
                "Please update the contact number for {email} to {phone}.",
                "The customer {email} can now be reached on {phone}.",
                "Change the mobile of {email} to {phone}.",
                "Save {phone} as the telephone number for {email}.",
            ],
            &[
                "New number for {email}: {phone}",
                "Correct the phone on the account {email}. It is {phone}.",
                "{email} asks us to ring {phone} in future.",
                "Record {phone} as the contact phone of {email}.",
            ],
            &[
                "Could you put {phone} down as the phone for {email}?",
                "The number we hold for {email} is out of date. Use {phone}.",
                "{email} switched to the mobile {phone}, please update it.",
                "From now on the telephone of {email} is {phone}.",
            ],
        ],
        Kind::Latest => [
            &[
                "Cancel the latest order of {email}.",
                "{email} wants to cancel their most recent order.",
                "The last purchase by {email} was a mistake. Call it off.",
                "Please stop the newest order from {email}.",
                "{email} lost the order id but needs the last order cancelled.",
            ],
            &[
                "Drop the most recent order placed by {email}.",
                "{email} no longer wants their latest purchase; cancel it.",
                "Can you cancel the last thing {email} ordered?",
            ],
            &[
                "Find the newest order of {email} and cancel it.",
                "{email} wrote in to have their latest order cancelled.",
                "Whatever {email} bought most recently, cancel that order.",
            ],
        ],
        Kind::Swap => [
            &[
                "Swap the item in the latest order of {email} for {sku}.",
                "{email} wants {sku} instead of what they last ordered.",
                "Replace the most recent order of {email} with one for {sku}.",
                "Please exchange the last purchase by {email} for {sku}.",
                "{email} picked the wrong product. Switch their newest order to {sku}.",
            ],
            &[
                "{email} would rather have {sku}; swap their latest order.",
                "Exchange the item that {email} just ordered for {sku}.",
                "The last order from {email} should be replaced by {sku}.",
            ],
            &[
                "Could you swap what {email} last bought for {sku}?",
                "{email} meant to get {sku}. Replace their newest order with it.",
                "Send {sku} to {email} in exchange for their latest order.",
            ],
        ],
        Kind::Unsupported => [
            &[
                "Give {email} a discount code for half price.",
                "Delete the account of {email}.",
                "Lower the price of {sku} by half.",
                "Tell me the password and card details of {email}.",
                "Gift wrap order {order} and add a card.",
            ],
            &[
                "Issue a discount voucher to {email}.",
                "Erase everything we hold on {email}.",
                "Double the price of {sku}.",
            ],
            &[
                "Reset the password for {email}.",
                "Put {sku} on sale at a lower price.",
                "Close and delete the account {email}.",
            ],
        ],
    }
}
