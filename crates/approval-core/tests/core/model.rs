//! A naive reference for the fold: it rescans the whole log for every question, and shares no code with the reducer.

use approval_core::{ApprovalPolicy, Event, Header, Overrides, Payload};

pub struct Model<'a> {
    pub header: &'a Header,
    pub events: &'a [Event],
}

fn policy_of(event: &Event) -> Option<ApprovalPolicy> {
    if let Payload::PolicySwitch(switch) = &event.payload { Some(switch.policy) } else { None }
}

impl Model<'_> {
    fn own(&self) -> &[Event] {
        &self.events[self.header.seed_length.unwrap_or(0) as usize..]
    }

    fn chain<T>(&self, baseline: Option<T>, switch: impl Fn(&Event) -> Option<T>) -> Option<T> {
        match baseline {
            Some(baseline) => Some(self.own().iter().rev().find_map(switch).unwrap_or(baseline)),
            None => self.events.iter().rev().find_map(switch),
        }
    }

    pub fn overrides(&self) -> Overrides {
        Overrides {
            approval: self.chain(self.header.approval_policy, policy_of),
            sandbox: self.chain(self.header.sandbox_mode, |event| {
                if let Payload::SandboxSwitch(switch) = &event.payload {
                    Some(switch.mode)
                } else {
                    None
                }
            }),
            auto: self.chain(self.header.auto_approval, |event| {
                if let Payload::AutoSwitch(switch) = &event.payload {
                    Some(switch.auto)
                } else {
                    None
                }
            }),
        }
    }

    /// How many events there are through the last `turn/end`.
    pub fn settled(&self) -> usize {
        self.events
            .iter()
            .rposition(|event| event.payload.name() == "turn/end")
            .map_or(0, |at| at + 1)
    }

    fn told(&self) -> Option<&'static str> {
        let last_header =
            self.events.iter().rposition(|event| event.payload.name() == "request/header");
        self.events.iter().enumerate().rev().find_map(|(at, event)| {
            let text = serde_json::to_string(&event.payload).unwrap();
            ["ask", "never"].into_iter().find(|policy| {
                text.contains(&format!(r#"to \"{policy}\" ("#))
                    || (Some(at) == last_header && text.contains(&format!("policy:{policy} -->")))
            })
        })
    }

    pub fn notice(&self, default: ApprovalPolicy) -> Option<String> {
        let new = self.overrides().approval.unwrap_or(default);
        let old = self.told().filter(|old| *old != new.as_str())?;
        let switch = self.own().iter().rposition(|event| policy_of(event).is_some());
        let header = self.own().iter().rposition(|event| event.payload.name() == "request/header");
        let cause = if switch.is_some() && switch > header {
            "changed by the user"
        } else if switch.is_none() && self.header.approval_policy == Some(new) {
            "inherited from the delegating session"
        } else {
            "changed by the operator/config"
        };
        Some(format!("The approval policy changed from \"{old}\" to \"{new}\" ({cause})."))
    }
}
