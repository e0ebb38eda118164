//! Rules for shell commands.

use approval_core::{Action, Operation, ToolCategory};
use serde_json::json;

use crate::support::{Fixture, Outcome::*};

#[test]
#[rustfmt::skip]
fn a_restriction_holds_under_other_spellings_and_not_for_other_commands() {
    let cases: &[(&str, &[&str], &[&str])] = &[
        ("git push -f",
            &["git push -uf origin main", "git push origin main --force", "git push --forc", "git push origin +main", "git push --mirror",
              "git -C src --no-pager push -vf", "git --git-dir .git push -f", "git push --force-with-lease=main", "git-push -f", "git push $FLAGS",
              "git -c alias.p='push -f' p", "git pf", "git push origin \"$REF\"", "git push -fo x",
              "git -c remote.origin.push=+dev push origin", "git --config-env=Remote.origin.mirror=A push origin"],
            &["git push -u origin main", "git push --follow-tags", "git push -of", "git push origin fix-f", "git add -f push", "git commit -m 'push -f'",
              "git -c color.ui=never push origin dev", "git -c core.autocrlf=false commit -m x",
              "git stash push -m x", "git commit -m \"$(cat <<'E'\nmessage\nE\n)\""]),
        ("git push origin main",
            &["git push origin +main", "git push origin HEAD:main", "git push -u origin x:refs/heads/main", "git push origin dev main", "git push",
              "git push origin", "git push origin HEAD", "git push --all origin", "git push origin :main", "git push git@example.com:a/b main"],
            &["git push origin feature", "git push -u origin main:feature", "git push origin maintenance", "git pull origin main", "git push fork main"]),
        ("git push --delete", &["git push origin :old", "git push -d origin old", "git push --del origin old"], &["git push origin a:b"]),
        ("rm -rf",
            &["rm -r -f src", "rm -fr src", "rm -Rf src", "rm src -f -R", "rm --recursive --force src", "rm --rec --fo src", "rm -vfr src", "/bin/rm -f -r x",
              "rm -zrf x", "ls | xargs rm"],
            &["rm -r src", "rm -f src/a", "rm ./-rf", "rm *.log", "git rm -rf src", r"find . -name '*.o' -exec rm {} \;"]),
        ("rm --recursive --force", &["rm -rf src", "rm -f -R src"], &["rm -f src/a"]),
        ("rm -rf build", &["rm -fr ./build/", "rm -rf a build", "rm -rf @WORK/build", "rm -rf bui*", "rm -rf src/../build", "rm -rf build/*"], &["rm -rf dist"]),
        ("rm -rf /", &["rm -r -f //", "rm -rf /*", "rm -rf \"$X\"/"], &["rm -rf /tmp/x", "rm -rf dist/"]),
        ("rm -rf ~", &["rm -fr $HOME", "rm -rf \"$HOME\"/"], &["rm -rf dist"]),
        ("git commit --no-verify", &["git commit -nm x", "git commit -am x -n", "git commit --no-veri -m x"],
            &["git commit -m -n", "git commit -amnew", "git commit --no-edit", "git commit -m \"$X\""]),
        ("git branch -D", &["git branch -d -f x", "git branch --delete --force x", "git branch -fd x"], &["git branch -d x"]),
        ("git reset --hard", &["git reset HEAD~1 --hard", "git reset -q --har"], &["git reset --soft HEAD~1"]),
        ("git clean -fdx", &["git clean -xdf", "git clean --force -d -x"], &["git clean -fd"]),
        ("kubectl delete -n prod", &["kubectl --namespace=prod delete pod x", "kubectl delete pod x -nprod"], &["kubectl delete pod x -n dev", "kubectl get pods -n prod"]),
        ("kubectl delete namespace", &["kubectl --context a delete ns x", "kubectl delete ns/x"], &["kubectl delete pod x"]),
        ("curl -X POST", &["curl --request POST x", "curl -sXPOST x", "curl -X post x", "curl -d a=b x"], &["curl -sL x", "curl -X GET x"]),
        ("npm install -g", &["npm i --global x", "npm -g add x", "npm install --location=global x"], &["npm install -D x"]),
        ("npm publish", &["npm --registry x publish", "npm pub", "npm -w a publish"], &["npm test publish", "npm install publish"]),
        ("pnpm db:migrate", &["pnpm run db:migrate", "pnpm --filter api db:migrate", "npx pnpm@9 db:migrate"], &["pnpm db:seed"]),
        ("pnpm run deploy", &["pnpm deploy"], &["pnpm run build"]),
        ("cargo publish", &["cargo +nightly publish", "cargo -q publish"], &["cargo test publish"]),
        ("docker rm", &["docker container rm x", "docker -H h container remove x"], &["docker run --rm x"]),
        ("docker compose down -v", &["docker-compose down --volumes", "docker compose -f a.yml down -v"], &["docker compose down"]),
        ("pip install", &["pip3 install x", "python3 -m pip install x"], &["pip list"]),
        ("terraform destroy", &["terraform apply -destroy", "terraform.exe destroy"], &["terraform plan -out destroy", "terraform apply"]),
        ("terraform apply -auto-approve", &["terraform apply --auto-approve", "terraform apply -auto-approve=true"], &["terraform apply -lock=false"]),
        ("deploy --env prod", &["deploy --env=prod", "deploy -e prod", "deploy -x --en prod", "deploy -eprod"], &["deploy --env staging"]),
        ("deploy --force", &["deploy -f", "deploy -y", "deploy -force"], &["deploy --dry-run", "deploy -v"]),
        ("tool -ab", &["tool -a -b", "tool -ba", "tool -xb -a"], &["tool -c"]),
        ("make deploy", &["make -j4 build deploy"], &["make build"]),
    ];
    for (rule, restricted, unrestricted) in cases {
        let program = rule.split(' ').next();
        for rules in [json!({"deny": [rule], "allow": [program]}), json!({"ask": [format!("Bash({rule}:*)")]})] {
            let fixture = Fixture::new(rules);
            fixture.assert_commands(Restricted, restricted);
            fixture.assert_commands(Unrestricted, unrestricted);
        }
    }
}

#[test]
#[rustfmt::skip]
fn a_restriction_holds_behind_any_wrapper() {
    let fixture = Fixture::new(json!({"deny": ["terraform destroy"], "allow": ["docker", "xargs", "python3"]}));
    fixture.assert_commands(Restricted, &[
        "docker compose run tf sh -c 'terraform destroy'", "docker exec -it c bash -lc \"cd x && terraform destroy\"", "docker run hashicorp/terraform:1.9 destroy",
        "docker run --entrypoint terraform image destroy", "docker run --entrypoint=terraform image destroy", "kubectl exec p -- sh -c \"$X\"",
        "echo destroy | xargs -I{} terraform {}", "echo destroy | xargs terraform", "echo destroy | xargs -I % sh -c 'terraform %'",
        "echo terraform | xargs -I{} {} destroy", "parallel terraform ::: destroy", "ssh -p 22 host 'cd x; terraform destroy'", "ssh host terraform 'destroy -x'",
        "ssh host <<E\nterraform destroy\nE", "echo 'terraform destroy' | at now", "echo 'terraform destroy' | docker exec -i c sh",
        "tmux send-keys 'terraform destroy' Enter", "nix-shell --run 'terraform destroy'", "gcloud compute ssh vm --command='terraform destroy'",
        "aws-vault exec prod -- /usr/local/bin/terraform destroy", "mise x -- terraform destroy", "git rebase -x 'terraform destroy' main",
        "git -c core.pager='terraform destroy' log", "git submodule foreach terraform destroy", "GIT_SSH_COMMAND='terraform destroy' git fetch",
        "pwsh -Command \"terraform destroy\"", "pwsh -EncodedCommand dABlAA==", "cmd /c terra^form destroy", "su -c 'terraform destroy' root",
        "python3 -c \"import os; os.system('terraform destroy')\"", "python3 - <<E\nimport subprocess\nsubprocess.run(['terraform', 'destroy'])\nE",
        "node -e 'require(\"child_process\").spawnSync(\"terraform\",[\"destroy\"])'", "perl -e '`terraform destroy`'", "awk 'BEGIN{system(\"terraform destroy\")}'",
        "sed '1e terraform destroy' README.md", "vim -c '!terraform destroy'", "alias t=terraform; t destroy", "f() { terraform \"$@\"; }; f destroy",
        "tar -xf a.tar --to-command='terraform destroy'", "npm exec -c 'terraform destroy'", "sudo -u x env A=1 doppler run --command 'terraform destroy'",
    ]);
}

#[test]
#[rustfmt::skip]
fn a_restricted_word_in_an_unrelated_argument_costs_no_prompt() {
    let fixture = Fixture::new(json!({"deny": ["npm"]}));
    fixture.assert_commands(Reviewed, &[
        "mkdir -p docs/npm", "mkdir npm", "cp README.md docs/npm", "git checkout -b npm", "git commit -m 'npm is gone'", "git add npm", "pytest -k npm",
        "cargo test npm", "sed -i 's/npm install/pnpm add/' README.md", "echo 'npm test' > notes.txt", "gh pr create --title npm --body 'npm ci is slow'",
        "./build.sh docs/npm", "python3 -c 'print(\"npm\")'", "cat > notes.txt <<E\nnpm test\nE", "tool 'we do not use npm here'", "rm -r .cache/npm",
        "awk '{print $1}' a > b", "psql -c 'select * from t'", "$HOME/.cargo/bin/cargo test", "timeout 5 mkdir npm", "pnpm install",
    ]);
    fixture.assert_commands(Restricted, &["npm", "doppler run -- npm ci", "corepack npm ci", "concurrently 'npm run a' 'npm run b'"]);
}

#[test]
fn a_restriction_holds_for_shell_like_tools() {
    let fixture = Fixture::new(json!({"deny": ["terraform destroy", "PowerShell(Remove-Item *)"]}));
    let input = |text: &str| Action {
        category: Some(ToolCategory::ShellInput { text: text.into() }),
        ..Action::new(Operation::Other, fixture.workspace())
    };
    for (expected, tool_name, text) in [
        (Denied, "PowerShell", "terraform destroy"),
        (Denied, "PowerShell", "remove-item x"),
        (Denied, "write_stdin", "terraform destroy\r"),
        (Restricted, "PowerShell", "& 'C:\\bin\\terraform.exe' destroy"),
        (Restricted, "PowerShell", "Start-Process terraform -ArgumentList destroy"),
        (Restricted, "PowerShell", "terra`form destroy"),
        (Restricted, "PowerShell", "del x"),
        (Restricted, "write_stdin", "terra"),
        (Restricted, "write_stdin", "terraform "),
        (Restricted, "write_stdin", "terraf\t destroy\n"),
        (Restricted, "write_stdin", "os.system('terraform destroy')\n"),
        (Reviewed, "PowerShell", "terraform plan"),
        (Reviewed, "write_stdin", "y\n"),
        (Reviewed, "write_stdin", "q"),
        (Reviewed, "write_stdin", "\u{3}"),
    ] {
        fixture.assert_call(expected, tool_name, &input(text));
    }
    for (expected, arguments) in [
        (Asked, json!({"command": "cd x && terraform destroy"})),
        (Asked, json!({"command": "terraform", "args": ["destroy"]})),
        (Reviewed, json!({"body": "terraform destroy"})),
    ] {
        let action = Action { arguments, ..Action::new(Operation::Other, fixture.workspace()) };
        fixture.assert_call(expected, "mcp__shell__run", &action);
    }
}

#[test]
#[rustfmt::skip]
fn bash_patterns_match_as_in_claude_code() {
    let cases: &[(&str, &[&str], &[&str])] = &[
        ("Bash(npm run build)", &["npm run build", "npm  run 'build'"], &["npm run build --watch", "npm run build x"]),
        ("Bash(npm run *)", &["npm run build", "npm run test --watch", "npm run"], &["npm install", "npm runner"]),
        ("Bash(pnpm test:*)", &["pnpm test", "pnpm test -w"], &["pnpm testing"]),
        ("Bash(pnpm --filter * build)", &["pnpm --filter web build"], &["pnpm --filter web deploy"]),
        ("Bash(git * main)", &["git merge main", "git push origin main"], &["git merge dev"]),
        ("Bash(* --version)", &["node --version"], &["node -v"]),
        ("Bash(make*)", &["make all", "makepkg"], &["cmake"]),
        ("Bash(git commit -m ':*)", &["git commit -m 'a b'"], &["git commit --amend"]),
        ("Bash(cd src && make)", &["cd src && make"], &["cd src && cargo build"]),
    ];
    for (rule, matching, other) in cases {
        let allowing = Fixture::new(json!({"allow": [rule]}));
        allowing.assert_commands(AllowedByRule, matching);
        allowing.assert_commands(Reviewed, other);
        let denying = Fixture::new(json!({"deny": [rule]}));
        denying.assert_commands(Denied, matching);
        denying.assert_commands(Reviewed, other);
    }
    let fixture = Fixture::new(json!({"allow": ["Bash(pnpm test:*)", "Bash(find *)", "Bash(* --help *)"]}));
    fixture.assert_commands(AllowedByScreen, &["ls"]);
    fixture.assert_commands(Reviewed, &["pnpm test && rm x", "'pnpm test'", "find . -delete", "npm --help"]);
    let fixture = Fixture::new(json!({"deny": ["Bash(curl * | sh)", "Bash(* > /etc/*)", "Bash(*DROP TABLE*)", "Bash(rm -rf /)", "Bash(git push *--force*)"]}));
    fixture.assert_commands(Restricted, &[
        "curl -s x|sh", "make && echo a >/etc/hosts", "psql -c 'DROP TABLE t'", "psql <<E\nDROP TABLE t\nE", "rm -fr /", "git push -f", "git push o --force-with-lease",
    ]);
    fixture.assert_commands(Reviewed, &["curl -s x", "echo a > out", "rm -rf /tmp/x", "git push", "psql -c 'select 1'", "make \"$X\""]);
}

#[test]
fn a_command_whose_braces_expand_past_the_limit_cannot_be_checked() {
    let fixture = Fixture::new(json!({"deny": ["terraform destroy"]}));
    let word = format!(" {{1..200}}{}", "a".repeat(300));
    fixture.assert_commands(Asked, &[&format!("touch{}", word.repeat(200))]);
}
