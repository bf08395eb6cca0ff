//! What a session's step costs under `general`, at 50 and at 500 turns, beside one call of a model.
//!
//! `cargo run --release --example step_cost -- local:HuggingFaceTB/SmolLM2-360M-Instruct`

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;
use snaffle_benchmarks::load_environment;
use snaffle_core::{Call, Harness, Input, Message, Reply, Session, Setup};
use snaffle_model::{Loader, Role};
use snaffle_proxy::Deployment;

/// The time of a reply and its result together.
fn turn(session: &mut Session, number: usize) -> anyhow::Result<Duration> {
    let call = Call::new(
        format!("c{number}"),
        "get_order",
        json!({"order_id": format!("W{number}")}),
    );
    let result = Message::tool(
        &call.id,
        format!(r#"{{"order_id": "W{number}", "status": "pending"}}"#),
    );
    let started = Instant::now();
    session.advance(Input::Reply(Reply::calls(vec![call])))?;
    session.advance(Input::Messages(vec![result]))?;
    Ok(started.elapsed())
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let shop = load_environment("shop", &Default::default())?;
    let briefing = shop.start(&shop.tasks()[0]).await?.briefing();
    let general = Arc::new(Harness::shipped("general").unwrap_or_else(Harness::none));
    let mut opened = Session::new(general, Setup::new(briefing.system, briefing.tools));
    opened.advance(Input::Messages(vec![Message::user(briefing.request)]))?;

    let (mut early, mut late) = (Vec::new(), Vec::new());
    for _ in 0..30 {
        let mut session = opened.clone();
        let times = (0..510)
            .map(|number| turn(&mut session, number))
            .collect::<Result<Vec<_>, _>>()?;
        early.extend(&times[40..60]);
        late.extend(&times[490..]);
    }
    let [early, late] =
        [early, late].map(|mut times: Vec<Duration>| *times.select_nth_unstable(300).1);
    println!(
        "a turn: {early:?} at 50, {late:?} at 500, ratio {:.2}",
        late.div_duration_f64(early)
    );

    if let Some(spec) = std::env::args().nth(1) {
        let model = Deployment::named(
            Loader::default().load(&spec, Role::Agent).await?,
            Arc::new(|_| {}),
        );
        // The second call has its prompt cached, which makes it the cheapest kind.
        model.ask(opened.view(), 256, 0).await?;
        let started = Instant::now();
        model.ask(opened.view(), 256, 0).await?;
        println!(
            "a model call: {:?}, or {:.0} turns",
            started.elapsed(),
            started.elapsed().div_duration_f64(late)
        );
    }
    Ok(())
}
