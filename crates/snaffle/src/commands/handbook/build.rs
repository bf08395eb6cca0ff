//! `snaffle handbook build`, and its questions to a model.

use serde::Serialize;
use serde_json::json;
use snaffle_core::{Message, View};
use snaffle_handbook::{Handbook, Size};
use snaffle_model::{Loaded, Loader, ModelError, Retry, Role};
use snaffle_proxy::Deployment;

use crate::args::GlobalArgs;
use crate::output;

#[derive(Default, Serialize)]
struct Spent {
    tokens: u64,
    kept: usize,
    refused: usize,
}

async fn ask(handbook: &mut Handbook, model: &Deployment, budget: u64) -> anyhow::Result<Spent> {
    let mut spent = Spent::default();
    // A question quotes earlier answers, so each is made only when its turn comes.
    while let Some(question) = {
        handbook
            .grouping_question()
            .or_else(|| handbook.questions().next())
    } {
        let view = View::new("", Vec::new(), vec![Message::user(&question.prompt)]);
        // Code can take a token for every two bytes.
        let most = 2 * view.messages[0].estimate_tokens() + u64::from(question.answer_tokens);
        if spent.tokens + most > budget {
            output::note("the budget is spent; the same command goes on from here");
            break;
        }
        let reply = match model.ask(&view, question.answer_tokens, 0).await {
            Err(ModelError::ContextFull) => Default::default(),
            other => other.map_err(snaffle_model::Fault::from)?,
        };
        spent.tokens += Some(reply.usage.input + reply.usage.output)
            .filter(|used| *used > 0)
            .unwrap_or(most);
        // A reply that ran out of tokens may end in half a word.
        let answer = match reply.text.rsplit_once(' ') {
            Some((words, _)) if reply.cut_off => format!("{words}…"),
            _ => reply.text,
        };
        *if handbook.take_answer(&question, &answer)? {
            &mut spent.kept
        } else {
            &mut spent.refused
        } += 1;
    }
    Ok(spent)
}

pub async fn build(
    mut handbook: Handbook,
    model: Option<&str>,
    budget: u64,
    fresh: bool,
    global: &GlobalArgs,
) -> anyhow::Result<()> {
    // A wrong name must not cost the answers that there are.
    let model = match model {
        Some(spec) => {
            let Loaded { model, name } = Loader::default().load(spec, Role::Agent).await?;
            let log = std::sync::Arc::new(|line: &str| output::note(line));
            Some(Deployment::named(
                Loaded {
                    model: Retry::around(model),
                    name,
                },
                log,
            ))
        }
        None => None,
    };
    if fresh {
        handbook.forget_answers()?;
    }
    let spent = match &model {
        Some(model) => ask(&mut handbook, model, budget).await?,
        None => Spent::default(),
    };
    let Size {
        files,
        units,
        stages,
        registers,
        ..
    } = handbook.size();
    let read = handbook.files_read();
    let [grouped, free] = handbook.grouped_by_model();
    let mut problems = handbook.problems();
    for problem in &problems {
        output::warn(output::plain(problem));
    }
    problems.extend(handbook.unmatched_pins());
    if global.json {
        let document = json!({
            "files": files, "read": read, "units": units, "stages": stages, "registers": registers,
            "problems": problems, "prose": spent, "grouped_by_model": grouped,
        });
        return super::print_json(&document);
    }
    output::print(format!(
        "{files} files ({read} read now), {units} units, {stages} stages, {registers} registers."
    ))?;
    if model.is_some() {
        let Spent {
            tokens,
            kept,
            refused,
        } = spent;
        output::print(format!(
            "The model spent {tokens} tokens: {kept} answers kept, {refused} refused. {grouped} of {free} files are in \
             stages of its making."
        ))?;
    }
    Ok(())
}
