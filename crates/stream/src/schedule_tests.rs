//! Runs layouts and schedules on a model of the device, in every order that their stated waits allow.

use crate::array::{Access, Kind, Spec};
use crate::layout::{ALIGNMENT, Layout};
use crate::ledger::{Ledger, Outcome};
use crate::schedule::{Schedule, Step, Transfer};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// What a byte holds: its array, its row, and the last change to that row. A reduction's start is change 0.
type Cell = Option<(usize, usize, u64)>;

struct Model<'a> {
    specs: &'a [Spec],
    device: Vec<Cell>,
    host: Vec<Vec<Cell>>,
    /// For each row of each array, the last change.
    truth: Vec<Vec<u64>>,
}

impl Model<'_> {
    fn upload(&mut self, transfer: &Transfer, source: impl Fn(&Self, usize) -> Cell) {
        let width = self.specs[transfer.array].row_bytes;
        for (index, row) in transfer.rows.clone().enumerate() {
            let cell = source(self, row);
            self.device[transfer.offset + index * width..][..width].fill(cell);
        }
    }

    fn uploads(&mut self, step: &Step) {
        for upload in &step.uploads {
            self.upload(upload, |model, row| model.host[upload.array][row]);
        }
        for restart in &step.restarts {
            self.truth[restart.array].fill(0);
            self.upload(restart, |_, row| Some((restart.array, row, 0)));
        }
    }

    fn compute(&mut self, step: &Step, uses: &[Option<Access>]) {
        for (array, view) in step.views.iter().enumerate() {
            assert_eq!(view.is_some(), uses[array].is_some());
            let (Some(view), Some(access), spec) = (view, uses[array], self.specs[array]) else { continue };
            let own = if spec.is_split() { step.rows.clone() } else { 0..spec.rows };
            let halo = if access.writes() { 0 } else { spec.halo() };
            let seen = own.start.saturating_sub(halo)..spec.rows.min(own.end + halo);
            assert_eq!(own.start - view.before..own.end + view.after, seen);
            let first = view.address as usize - view.before * spec.row_bytes;
            for (index, row) in seen.enumerate() {
                let cells = &mut self.device[first + index * spec.row_bytes..][..spec.row_bytes];
                if access.reads() || !spec.is_split() {
                    assert!(cells.iter().all(|&cell| cell == Some((array, row, self.truth[array][row]))), "stale data");
                }
                if access.writes() {
                    self.truth[array][row] += 1;
                    cells.fill(Some((array, row, self.truth[array][row])));
                }
            }
        }
    }

    fn downloads(&mut self, step: &Step) {
        for Transfer { array, rows, offset } in &step.downloads {
            let width = self.specs[*array].row_bytes;
            for (index, row) in rows.clone().enumerate() {
                let cells = &self.device[offset + index * width..][..width];
                assert!(cells.iter().all(|cell| *cell == cells[0]), "a torn row");
                self.host[*array][row] = cells[0];
            }
        }
    }

    /// Runs the three stages of `steps`, advancing whichever `dice` picks among those that may go on.
    fn run(&mut self, steps: &[Step], uses: &[Option<Access>], dice: &mut impl Iterator<Item = usize>) {
        let (mut uploaded, mut computed, mut finished) = (0, 0, 0);
        while finished < steps.len() {
            let ready = [
                uploaded < steps.len() && steps[uploaded].upload_after <= finished,
                computed < uploaded && steps[computed].compute_after <= finished,
                finished < computed,
            ];
            let first = dice.next().unwrap();
            match (first..first + 3).map(|stage| stage % 3).find(|&stage| ready[stage]).expect("a deadlock") {
                0 => (self.uploads(&steps[uploaded]), uploaded += 1),
                1 => (self.compute(&steps[computed], uses), computed += 1),
                _ => (self.downloads(&steps[finished]), finished += 1),
            };
        }
    }

    fn current(&self, array: usize) -> Vec<Cell> {
        self.truth[array].iter().enumerate().map(|(row, &change)| Some((array, row, change))).collect()
    }
}

#[derive(Clone, Debug)]
struct Round {
    uses: Vec<Option<Access>>,
    defer: bool,
    in_order: bool,
    /// An array that the host changes afterwards.
    edit: Option<usize>,
}

fn access() -> impl Strategy<Value = Access> {
    prop_oneof![1 => Just(Access::Read), 1 => Just(Access::Write), 2 => Just(Access::ReadWrite)]
}

fn specs(rows: impl Strategy<Value = usize>, most_row_bytes: usize) -> impl Strategy<Value = Vec<Spec>> {
    let role = (access(), 1..most_row_bytes, 0..8, 0..12usize);
    (rows, prop::collection::vec(role, 1..5)).prop_map(|(rows, roles)| {
        let spec = |(index, (access, row_bytes, kind, small))| match kind {
            0 if index > 0 => Spec { rows: small, row_bytes, access, kind: Kind::Whole },
            1 if index > 0 => Spec { rows: small, row_bytes, access: Access::ReadWrite, kind: Kind::Reduction },
            2..5 if Access::reads(access) => Spec { rows, row_bytes, access, kind: Kind::Split { halo: small } },
            _ => Spec { rows, row_bytes, access, kind: Kind::Split { halo: 0 } },
        };
        roles.into_iter().enumerate().map(spec).collect()
    })
}

fn round() -> impl Strategy<Value = Round> {
    let uses = prop::collection::vec(prop::option::weighted(0.85, access()), 4);
    (uses, any::<bool>(), any::<bool>(), prop::option::weighted(0.2, 0..4usize))
        .prop_map(|(uses, defer, in_order, edit)| Round { uses, defer, in_order, edit })
}

/// A budget from the least that works, at 0%, to one that holds everything, at 100%.
fn budget(specs: &[Spec], percent: usize) -> usize {
    let least = Layout::plan(specs, 0, None).err().unwrap_or(0);
    least + (Layout::plan(specs, usize::MAX, None).unwrap().bytes - least) * percent / 100
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_kernel_and_no_host_ever_sees_stale_data(
        specs in specs(0..300usize, 100),
        percent in 0..110usize,
        piece_rows in 1..24usize,
        rounds in prop::collection::vec(round(), 1..6),
        dice in prop::collection::vec(0..3usize, 1..12),
    ) {
        let layout = &Layout::plan(&specs, budget(&specs, percent), Some(piece_rows)).unwrap();
        let truth = specs.iter().map(|spec| vec![0; spec.rows]).collect();
        let mut model = Model { specs: &specs, device: vec![None; layout.bytes], host: Vec::new(), truth };
        model.host = (0..specs.len()).map(|array| model.current(array)).collect();
        let (mut ledger, mut loaded, mut dice) = (Ledger::default(), vec![0; specs.len()], dice.into_iter().cycle());
        specs.iter().for_each(|spec| ledger.add(spec));
        let mut run = |model: &mut Model, ledger: &mut Ledger, steps: Vec<Step>, uses: &[Option<Access>]| {
            model.run(&steps, uses, &mut dice);
            steps.iter().for_each(|step| ledger.record(step, Outcome::Finished));
        };

        for (Round { uses, defer, in_order, edit }, pass) in rounds.into_iter().zip(1..) {
            let allowed = |(spec, access): (&Spec, Option<Access>)| match spec.access {
                Access::ReadWrite => access,
                only => access.and(Some(only)),
            };
            let uses = &specs.iter().zip(uses).map(allowed).collect::<Vec<_>>();
            let schedule = Schedule { specs: &specs, layout, uses, loaded: &loaded, pass, defer, in_order };
            let mut rows: Vec<_> = schedule.steps().flat_map(|step| step.rows).collect();
            prop_assert!(!in_order || rows.is_sorted());
            rows.sort();
            prop_assert!(rows.into_iter().eq(0..layout.rows));
            run(&mut model, &mut ledger, schedule.steps().collect(), uses);
            loaded = schedule.loaded_after();

            if let Some(array) = edit.filter(|&array| array < specs.len()) {
                let flush = ledger.flush_steps(&specs, layout, Some(array));
                run(&mut model, &mut ledger, flush, &[]);
                prop_assert_eq!(&model.host[array], &model.current(array));
                model.truth[array].iter_mut().for_each(|change| *change += 1_000);
                (model.host[array], loaded[array]) = (model.current(array), 0);
            }
        }
        let flush = ledger.flush_steps(&specs, layout, None);
        run(&mut model, &mut ledger, flush, &[]);
        (0..specs.len()).for_each(|array| assert_eq!(model.host[array], model.current(array)));
    }

    #[test]
    fn layouts_fill_the_budget_and_never_exceed_it(specs in specs(0..1usize << 36, 5_000), percent in 0..110usize) {
        let budget = budget(&specs, percent);
        let layout = Layout::plan(&specs, budget, None).unwrap();
        prop_assert!(layout.bytes <= budget);
        let all_resident = layout.resident_bytes(&specs) == specs.iter().map(Spec::bytes).sum();
        let piece: usize = specs.iter().map(|s| (layout.piece_rows + s.halo()) * s.row_bytes + ALIGNMENT).sum();
        prop_assert!(all_resident || budget - layout.bytes < piece);
        for (spec, place) in specs.iter().zip(&layout.places) {
            prop_assert!(place.slots.iter().chain([&place.resident_offset]).all(|offset| offset % ALIGNMENT == 0));
            prop_assert!(!spec.is_split() || layout.pieces() < 2 || layout.piece_rows < ALIGNMENT
                || (layout.piece_rows * spec.row_bytes).is_multiple_of(ALIGNMENT));
        }
    }

    #[test]
    fn the_least_budget_that_is_named_is_exact(specs in specs(1..1usize << 20, 5_000)) {
        let least = Layout::plan(&specs, 0, None).unwrap_err();
        prop_assert!(Layout::plan(&specs, least, None).is_ok());
        prop_assert_eq!(Layout::plan(&specs, least - 1, None).unwrap_err(), least);
    }
}

#[test]
fn twenty_five_arrays_in_16_gb_upload_under_half_in_later_passes() {
    let input = Spec { rows: 141_918_208, row_bytes: 8, access: Access::Read, kind: Kind::Split { halo: 0 } };
    let specs = &[vec![input; 24], vec![Spec { access: Access::Write, ..input }]].concat();
    let layout = &Layout::plan(specs, 16_000_000_000, None).unwrap();
    let uses = &specs.iter().map(|spec| Some(spec.access)).collect::<Vec<_>>();
    let first = Schedule { specs, layout, uses, loaded: &[0; 25], pass: 1, defer: false, in_order: false };
    let later: Vec<_> = Schedule { loaded: &first.loaded_after(), pass: 2, ..first }.steps().collect();
    let uploaded: usize = later.iter().flat_map(|step| &step.uploads).map(|upload| 8 * upload.rows.len()).sum();
    assert!(uploaded < 24 * input.bytes() / 2, "{uploaded}");
    let pieces = &later[1..later.len() - 1];
    assert!(pieces.windows(3).all(|three| three.iter().any(|step| !step.uploads.is_empty())), "the link rests");
}
