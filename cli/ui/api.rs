//! The requests that the page makes. Missions, steps and outputs are named by their ids, and never by a path.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use kittyc_compiler::Code;
use kittyc_runtime::service::{
    AttemptFiles, Inspection, PageAt, all_missions, decisions_by_task, revision,
};
use kittyc_runtime::{Error, MissionFolder, Project, Result};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::actions::{Action, Actions, Problem};
use super::pages::{self, Pages};
use super::{document, step_pages};

/// Not every change shows in a log, so everything is read again after this many seconds.
const FRESH_SECONDS: i64 = 5;

struct App {
    pages: Pages,
    actions: Actions,
}

type Shared = State<Arc<App>>;

pub fn routes(project: Project, token: &str) -> std::io::Result<Router> {
    let app = App {
        actions: Actions::new(project.clone())?,
        pages: Pages::new(project),
    };
    let path = |rest: &str| format!("/{token}/{rest}");
    Ok(Router::new()
        .route(&path(""), get(async || Html(document::live())))
        .route(&path("api/missions"), get(missions))
        .route(&path("api/run"), get(run))
        .route(&path("api/step"), get(step))
        .route(&path("api/diff"), get(diff))
        .route(&path("api/prompt"), get(prompt))
        .route(&path("api/transcript"), get(transcript))
        .route(&path("api/retrospective"), get(retrospective))
        .route(&path("api/action"), post(action))
        .with_state(Arc::new(app)))
}

/// What a request is about. Each takes the fields that it needs.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Subject {
    mission: String,
    step: String,
    attempt: u32,
    /// The revision that the page has. If that is still current, the answer is empty.
    seen: String,
}

#[derive(Deserialize)]
struct Excerpt {
    /// The name of one of the attempt's outputs. Left out: the first.
    output: Option<String>,
    /// With neither offset, the last page is meant.
    from: Option<u64>,
    before: Option<u64>,
    #[serde(default)]
    has_ended: bool,
}

#[derive(Deserialize)]
struct ActionRequest {
    mission: String,
    action: Action,
}

impl App {
    fn project(&self) -> &Project {
        &self.pages.project
    }

    fn folder(&self, slug: &str) -> Result<MissionFolder> {
        MissionFolder::select(self.project(), Some(slug))
    }

    /// Answers a request about one mission, unless nothing has happened to that.
    fn about_mission<T: Serialize>(
        &self,
        subject: &Subject,
        read: impl FnOnce(&MissionFolder) -> Result<T>,
    ) -> Result<Response> {
        let folder = self.folder(&subject.mission)?;
        let state = (
            revision(self.project(), &folder),
            self.actions.launches(&folder),
        );
        unless_seen(subject, state, || read(&folder))
    }

    fn attempt_files(&self, subject: &Subject) -> Result<AttemptFiles> {
        let folder = self.folder(&subject.mission)?;
        AttemptFiles::of(
            self.project(),
            &folder,
            &subject.step.as_str().into(),
            subject.attempt,
        )
    }
}

/// The revision is taken before the data, so that no change falls between the two.
fn unless_seen<T: Serialize>(
    subject: &Subject,
    state: impl Hash,
    read: impl FnOnce() -> Result<T>,
) -> Result<Response> {
    let mut hasher = DefaultHasher::new();
    (state, jiff::Timestamp::now().as_second() / FRESH_SECONDS).hash(&mut hasher);
    let revision = hasher.finish().to_string();
    if revision == subject.seen {
        return Ok(StatusCode::NO_CONTENT.into_response());
    }
    Ok(([("revision", revision)], Json(read()?)).into_response())
}

fn refusal(problem: Problem) -> Response {
    (StatusCode::UNPROCESSABLE_ENTITY, Json(problem)).into_response()
}

/// Reading a log blocks, so it is done off the thread that serves the connections.
async fn on_worker(work: impl FnOnce() -> Result<Response> + Send + 'static) -> Response {
    match tokio::task::spawn_blocking(work).await {
        Ok(Ok(response)) => response,
        Ok(Err(error)) => match error.0.iter().find(|diagnostic| diagnostic.is_error()) {
            Some(first) => refusal(first.into()),
            None => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        },
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

async fn missions(State(app): Shared, Query(subject): Query<Subject>) -> Response {
    on_worker(move || {
        let folders = all_missions(app.project());
        let revisions =
            Vec::from_iter(folders.iter().map(|folder| revision(app.project(), folder)));
        unless_seen(&subject, revisions, || Ok(app.pages.list(&folders)))
    })
    .await
}

async fn run(State(app): Shared, Query(subject): Query<Subject>) -> Response {
    on_worker(move || {
        app.about_mission(&subject, |folder| {
            let launches = app.actions.launches(folder);
            let inspection = Inspection::open(app.project(), folder);
            let mut page = app.pages.run(folder, inspection.as_ref())?;
            page.launches = launches;
            Ok(page)
        })
    })
    .await
}

async fn step(State(app): Shared, Query(subject): Query<Subject>) -> Response {
    on_worker(move || {
        app.about_mission(&subject, |folder| {
            let inspection = Inspection::open(app.project(), folder)?;
            let task = inspection.task_named(&subject.step)?;
            let mut decisions =
                decisions_by_task(app.project(), folder, |id| id == task.id.as_str())?;
            Ok(step_pages::step(&inspection, &task.id, &mut decisions))
        })
    })
    .await
}

async fn diff(State(app): Shared, Query(subject): Query<Subject>) -> Response {
    on_worker(move || {
        app.about_mission(&subject, |folder| {
            let inspection = Inspection::open(app.project(), folder)?;
            Ok(step_pages::changes(
                &inspection,
                &inspection.task_named(&subject.step)?,
            ))
        })
    })
    .await
}

async fn retrospective(State(app): Shared, Query(subject): Query<Subject>) -> Response {
    on_worker(move || app.about_mission(&subject, |folder| app.pages.retrospective(folder))).await
}

async fn prompt(State(app): Shared, Query(subject): Query<Subject>) -> Response {
    on_worker(move || {
        let text = app.attempt_files(&subject)?.prompt();
        unless_seen(&subject, &text, || {
            Ok(pages::readable(json!({"text": text})))
        })
    })
    .await
}

async fn transcript(
    State(app): Shared,
    Query(subject): Query<Subject>,
    Query(excerpt): Query<Excerpt>,
) -> Response {
    on_worker(move || {
        let files = app.attempt_files(&subject)?;
        let outputs = files.outputs();
        let chosen = outputs.iter().find(|output| {
            excerpt
                .output
                .as_ref()
                .is_none_or(|name| *name == output.name)
        });
        let at = match excerpt.from {
            Some(start) => PageAt::From(start),
            None => PageAt::Before(excerpt.before.unwrap_or(u64::MAX)),
        };
        let page = chosen
            .map(|output| files.read(output, at, excerpt.has_ended))
            .transpose()?;
        let answer = json!({"is_here": files.folder.exists(), "outputs": outputs, "page": page});
        Ok(Json(pages::readable(answer)).into_response())
    })
    .await
}

async fn action(State(app): Shared, Json(request): Json<ActionRequest>) -> Response {
    on_worker(move || {
        let folder = app.folder(&request.mission)?;
        if let Action::Answer {
            question, asked_at, ..
        } = &request.action
            && Inspection::open(app.project(), &folder)?
                .timeline
                .last_asked_at(question)
                != Some(*asked_at)
        {
            return Err(Error::new(
                Code::AnswerInvalid,
                "this question has been asked anew since the page showed it",
                "read it again, and then answer",
            ));
        }
        Ok(match app.actions.carry_out(&folder, &request.action) {
            Ok(()) => StatusCode::NO_CONTENT.into_response(),
            Err(problem) => refusal(problem),
        })
    })
    .await
}
