//! Chooses the card to aim for, and gathers the advice.

use vramscope_model::size::Size;
use vramscope_model::{Cause, Framework};
use vramscope_trace::Job;

use super::common_cards::{self, CommonCard};
use super::fit::Fit;
use super::levers::{self, HALF, Levers};
use super::route::{RoomForAdam, Route, Routes};
use super::schema::{Advice, LeverKind, Saving};
use super::tight_need::tight_need;
use super::wording::{self, Environment, with_settings};
use crate::summary::finding::{Finding, FindingKind};
use crate::summary::gpu_need::{GpuNeed, gpu_need, jax_pool_with_margin};
use crate::summary::process::ProcessDevice;
use crate::summary::schema::{Device, Summary};
use crate::summary::settings::assignments;

/// Fills in `fit` and `advice`, for a framework's job that has a request or that filled its GPU.
pub fn advise(job: &Job, summary: &mut Summary) {
    // A leak fills any card.
    if summary.findings.iter().any(|finding| finding.kind == FindingKind::SteadyGrowth) {
        return;
    }
    let found = match summary.findings.iter().find(|finding| has_filled_its_gpu(finding)) {
        Some(finding) => after_running_out(job, summary, finding),
        None => for_smaller_card(job, summary),
    };
    if let Some((fit, advice)) = found {
        summary.fit = Some(fit);
        summary.advice = advice;
    }
}

/// The other causes have cures of their own, which the finding names.
fn has_filled_its_gpu(finding: &Finding) -> bool {
    let is_for_lack_of_room = matches!(
        finding.cause,
        Some(Cause::DeviceFull | Cause::Limit | Cause::CgroupLimit | Cause::RequestExceedsDevice)
    );
    finding.is_fatal() && is_for_lack_of_room
}

/// One process on one GPU.
struct Subject<'a> {
    summary: &'a Summary,
    device: &'a Device,
    usage: &'a ProcessDevice,
    /// Absent unless it is PyTorch's and ran a model.
    levers: Option<Levers<'a>>,
    tight: GpuNeed,
}

impl<'a> Subject<'a> {
    /// `None` unless the process has a pool there.
    fn new(job: &'a Job, summary: &'a Summary, device: &'a Device, pid: u32, ran_out: bool) -> Option<Self> {
        let (index, usage) = summary.processes.iter().enumerate().find_map(|(index, process)| {
            let usage = process.devices.iter().find(|usage| usage.index == device.index)?;
            (process.pid == pid && !usage.pools.is_empty()).then_some((index, usage))
        })?;
        let levers = Levers::new(usage, &job.processes[index].habits, ran_out);
        Some(Self { summary, device, usage, levers, tight: tight_need(summary, device) })
    }

    fn route(&self, routes: &Routes, room_bytes: u64) -> Route {
        routes.find(self.tight.bytes.saturating_add(self.summary.managed_bytes_on(self.device)), room_bytes)
    }

    /// The pool's own setting, if it would give back a twentieth of what was held.
    fn pool_setting(&self) -> Option<Advice> {
        // Paging gives idle cache no memory, so there is none to give back.
        if self.usage.is_paged() {
            return None;
        }
        let pool = self.usage.largest_pool()?;
        let (kind, bytes) = match pool.framework {
            Framework::PyTorch if !pool.is_expandable => {
                (LeverKind::ExpandableSegments, self.device.peak_bytes.saturating_sub(self.tight.bytes))
            }
            Framework::Jax => (LeverKind::JaxFraction, pool.peak_held_bytes.saturating_sub(jax_pool_with_margin(pool))),
            _ => return None,
        };
        let environment = self.tight.settings.environment(self.summary.capacity(self.device)?);
        if environment.is_empty() || bytes < self.device.peak_bytes / 20 {
            return None;
        }
        let code = assignments(&environment);
        // Expandable segments still keep freed pages until the card is full, and how many is not known beforehand.
        let is_upper_bound = kind == LeverKind::ExpandableSegments;
        let how_much = if is_upper_bound { "up to" } else { "about" };
        Some(Advice {
            kind,
            message: format!("With {code}, it holds {how_much} {} less of this GPU.", Size(bytes)),
            code,
            saving: Some(Saving { bytes, is_upper_bound, peak_phase: None }),
            role: None,
            role_bytes: None,
            batch_scale: None,
        })
    }
}

fn for_smaller_card(job: &Job, summary: &Summary) -> Option<(Fit, Vec<Advice>)> {
    let request = summary.request.as_ref()?;
    let device = summary.devices.iter().max_by_key(|device| tight_need(summary, device).bytes)?;
    let (process, _) = *summary.users_of(device.index).first()?;
    let subject = Subject::new(job, summary, device, process.pid, false)?;

    // The request of a job that spilled is for spilling again. The card to name is one on which it need not.
    let has_spilled = request.needs_spill();
    let (wanted_bytes, settings) = if has_spilled {
        (subject.tight.bytes.saturating_add(subject.tight.bytes / 10), subject.tight.settings.clone())
    } else {
        (request.gpu_bytes, gpu_need(summary, device).settings)
    };
    let cards = common_cards::all();
    let is_enough = |card: &CommonCard| card.room_bytes(device) >= wanted_bytes || (card.is(device) && !has_spilled);
    let too_small_count = cards.iter().take_while(|card| !is_enough(card)).count();

    let mut fit = Fit::saying("No common card is large enough.".into());
    if let Some(card) = cards.get(too_small_count) {
        fit.card = Some(card.card.id.clone());
        let is_cache_in_peak = !has_spilled && !summary.is_paged();
        let has_room_for_cache = is_cache_in_peak && card.room_bytes(device) / 11 * 10 >= device.peak_bytes;
        if settings.depend_on_card() || !has_room_for_cache {
            fit.environment = settings.environment(card.card.usable_bytes());
        }
        let lead = if request.is_lower_bound { "What was recorded fits" } else { "Fits" };
        let each = if summary.devices.len() > 1 { " for each GPU" } else { "" };
        fit.message = format!("{lead} {}{each}{}.", card.name, with_settings(&fit.environment));
    }

    let mut advice = Vec::new();
    if let Some(levers) = &subject.levers {
        let routes = Routes::new(levers, subject.usage);
        let mut fraction = HALF;
        if let Some(target) = cards[..too_small_count].last() {
            let route = subject.route(&routes, target.room_bytes(device));
            fit.target_card = Some(target.card.id.clone());
            fit.aim(&route, target.room_bytes(device), subject.tight.settings.environment(target.card.usable_bytes()));
            let is_said_already = fit.target_environment == fit.environment;
            let assumes = if is_said_already { String::new() } else { with_settings(&fit.target_environment) };
            fit.message += &format!(" {}", wording::to_smaller_card(target.name, &route, levers, &assumes));
            fraction = route.fraction().unwrap_or(HALF);
        }
        advice = levers.all(fraction);
        fit.routes = Some(routes);
    }
    advice.extend(subject.pool_setting());
    Some((fit, advice))
}

fn after_running_out(job: &Job, summary: &Summary, finding: &Finding) -> Option<(Fit, Vec<Advice>)> {
    let device = summary.devices.get(finding.device?)?;
    let subject = Subject::new(job, summary, device, finding.pid?, true)?;
    let room_bytes = summary.capacity(device)?;
    let Some(levers) = &subject.levers else {
        let advice = levers::while_loading(subject.usage)?;
        let fit = Fit::saying("It ran out while it loaded weights, so a smaller batch will not help.".into());
        return Some((Fit { target_bytes: Some(room_bytes), ..fit }, vec![advice]));
    };
    let routes = Routes::new(levers, subject.usage);
    let room_for_adam = routes.room_for_adam(subject.tight.bytes, room_bytes);
    if let RoomForAdam::TooLittle { weight_bytes, training_bytes } = room_for_adam {
        let fit = Fit::saying(wording::training_will_not_fit(weight_bytes, training_bytes));
        return Some((Fit { target_bytes: Some(room_bytes), routes: Some(routes), ..fit }, levers.all(HALF)));
    }

    let route = subject.route(&routes, room_bytes);
    let environment = subject.tight.settings.environment(room_bytes);
    let mut fit = Fit::saying(wording::after_running_out(&route, levers, &with_settings(&environment)));
    if room_for_adam == RoomForAdam::OnlyIfFused {
        fit.message += &format!(" {}", wording::FUSED_ADAM_TOO);
    }
    fit.aim(&route, room_bytes, environment);
    fit.routes = Some(routes);
    Some((fit, levers.all(route.fraction().unwrap_or(HALF))))
}

impl Fit {
    fn saying(message: String) -> Self {
        Self { message, ..Self::default() }
    }

    fn aim(&mut self, route: &Route, room_bytes: u64, environment: Environment) {
        self.target_bytes = Some(room_bytes);
        self.levers = route.levers();
        self.target_environment = environment;
    }
}
