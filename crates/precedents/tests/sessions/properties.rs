//! What holds in every generated session.

use approval_core::{Action, PrecedentClass};
use precedents::Classification;
use proptest::{prelude::*, test_runner::RngSeed};

use crate::{
    simulation::Simulation,
    steps::{CLASSES, Class, generate_steps},
};

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(15), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_precedent_lasts_exactly_until_something_ends_it(steps in generate_steps(), seed_length in 0..12_u64) {
        let mut simulation = Simulation::new(seed_length);
        for step in steps {
            simulation.apply_step(step);
            for class in CLASSES {
                prop_assert_eq!(simulation.find_precedent(class, &class.to_action()), simulation.find_expected_precedent(class), "{:?}", class);
            }
        }
    }

    #[test]
    fn no_precedent_covers_an_action_outside_its_class(steps in generate_steps()) {
        let mut simulation = Simulation::new(0);
        for step in steps {
            simulation.apply_step(step);
            let (settings, state) = (simulation.settings.to_string(), simulation.workspace_state.to_string());
            for class in CLASSES {
                let action = class.to_action();
                let find = |classification: &Classification, state| simulation.fold.find_precedent(&action, classification, &settings, state);
                let [mut compound, mut unrecoverable] = [(); 2].map(|()| class.to_classification());
                compound.classes.push(PrecedentClass::Run { command: "never reviewed".into() });
                unrecoverable.unrecoverable_files.push("/project/untracked".into());
                for classification in [Classification::default(), compound, unrecoverable] {
                    prop_assert_eq!(find(&classification, Some(&state)), None);
                }
                prop_assert!(!matches!(class, Class::Test | Class::Lint) || find(&class.to_classification(), None).is_none());
                for other in [Action { leaves_sandbox: true, ..action.clone() }, Action { workspace: "/other".into(), ..action.clone() }] {
                    prop_assert_eq!(simulation.find_precedent(class, &other), None);
                }
            }
        }
    }

    #[test]
    fn an_edit_stays_unreviewed_until_a_judge_or_the_person_has_seen_it(steps in generate_steps(), seed_length in 0..12_u64) {
        let mut simulation = Simulation::new(seed_length);
        for step in steps {
            simulation.apply_step(step);
            let edits = simulation.fold.unreviewed_edits().iter().map(|edit| edit.is_by_precedent);
            prop_assert_eq!(&edits.collect::<Vec<_>>(), &simulation.unseen_edits);
            prop_assert_eq!(simulation.fold.has_unreviewed_precedent_edit(), simulation.unseen_edits.contains(&true));
        }
    }
}
