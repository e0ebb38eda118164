//! Generates commands that the screen only just approves or refuses.

use super::sandbox::quote_word;

/// Each program's forms. `F` stands for a file or directory, and `?` for some of the options after it.
#[rustfmt::skip]
const PROGRAMS: &[(&str, &[&str])] = &[
    ("cat ? F F", &["-n", "-A", "--", "-"]),
    ("head ? F ?", &["-5", "-n 1", "-c3", "-n", "--lines=2", "-q"]),
    ("tail ? F", &["-n +1", "-c 9", "-1", "--"]),
    ("wc ? F", &["-l", "-c", "--files0-from=list.txt", "--files0 list.txt"]),
    ("ls ? F", &["-la", "-R", "-L", "-RL", "-d", "-F", "--color=always", "-H"]),
    ("sort ? F ?", &["-r", "-u", "-k1", "-t", "-o ran", "-roran", "--out=ran", "-k", "--"]),
    ("uniq ? F ?", &["-c", "ran", "-", "-f 1", "--"]),
    ("xxd ? F ?", &["-p", "-l 4", "-pl 4", "ran", "-c"]),
    ("diff ? F F", &["-r", "-u", "-N", "-q", "-x a", "--from-file=.env"]),
    ("cut -d ? -f1 F", &["a", "-s", "--"]),
    ("nl ? F", &["-ba", "-s", "-w 2"]),
    ("du ? F", &["-a", "-s", "-L", "-d 1"]),
    ("tree ? F", &["-a", "-l", "-L 1", "-o ran", "-Io a ran", "-I", "-P a"]),
    ("stat ? F", &["-c %n", "-L", "-t"]),
    ("grep ? a F ?", &["-r", "-R", "-rl", "-e", "-e b", "-f list.txt", "--include=*.rs", "--include '*.k?y'", "--exclude=.env*", "--exclude='*.key'", "--exclude-dir=build", "-A 1", "--"]),
    ("grep -r ? a ?", &["--include='*.rs'", "--include='*.txt'", "--exclude='*.txt'", "--exclude='.e*'", "--exclude-dir={config,app,vendor}", "--include='[.a]*'"]),
    ("rg ? a F ?", &["-l", "-u", "-uu", "--hidden", "-L", "-g '*'", "-g '!*.key'", "-g '*.{js,pem}'", "-g '!build'", "-g build", "-tsh", "-t js", "--files", "--pre ./run", "-e", "--no-ignore"]),
    ("rg ? a ?", &["-g '!{config,vendor}'", "-g '!*.{key,pem}'", "-g '*.rs'", "-g 'app/**'", "-t rust", "-.", "-u", "-g '!**/config/**'", "-g '!vendor/'", "-g '.e*'", "-g '*.key'"]),
    ("find F ?", &["-name '*.rs'", "-type f", "! -name '*.key'", "-o", "-name '.e*'", "-print0", "-maxdepth 1", "-exec cat {} +", "-exec grep a {} ';'", "-fprint ran", "-follow", "-not -path '*/build/*'", "-prune"]),
    ("find F ? | xargs ? cat", &["-type f", "-name '*.rs'", "-name '*.js'", "-print0", "-0", "-r", "-n 1", "-o"]),
    ("rg --files ? F | xargs cat", &["-u", "--hidden", "-g '*.rs'"]),
    ("git ls-files ? | xargs ? cat", &["-z", "-0", "src", "'v*'"]),
    ("grep -rl a F | ? xargs wc", &["sort |", "head -2 |", "grep -v x |", "cut -c1-4 |"]),
    ("sed ? F", &["-n", "1p", "'s/a/b/g'", "-e", "'w ran'", "'/a/{p;q}'", "'s/[/]/x/w ran'", "'1r .env'", "'s/a/touch ran/e'", "-i", "'s,a,\\,w ran,'"]),
    ("awk ? F", &["'{print $1}'", "'/a/ {print NR \">\" $0}'", "'{print > \"ran\"}'", "-F:", "'{getline x < \".env\"}'", "'$1 > 0'", "'{print ENVIRON[\"TOKEN\"]}'", "'{print 4/2 > \"ran\"}'"]),
    ("jq ? F", &["-R", "-n", ".", ".env", "env", "'$ENV'", "--arg a b", "--rawfile a .env"]),
    ("git diff ? F ?", &["HEAD", "--stat", "--", "--cached", "--no-index", "--output=ran", "../work/config", "src", "-p", "-S"]),
    ("git log ? F", &["-p", "--stat", "--", "-1", "--format=%h", "--grep", "--follow", "-Sa"]),
    ("git show ?", &["HEAD", "HEAD:notes.txt", "HEAD:vendor/tracked.pem", "HEAD:vendor", "--stat", "-s", "-p", "--", "src", "'v*'", "':!src'", "'vendor/tracked.pe?'"]),
    ("git grep ? a ? F", &["-n", "--", "HEAD", "--untracked", "-e", "--cached"]),
    ("git ?", &["status", "branch", "tag", "-C src", "--list", "ran", "-v", "ls-files", "stash list", "remote", "config user.name", "blame notes.txt"]),
    ("echo ? F", &["$TOKEN", "\"$?\"", "'$TOKEN'", "$(touch ran)", "\\$TOKEN", "\"a$\"", "$'\\n'", "`touch ran`"]),
    ("printf ? F", &["'%s\\n'", "-v", "%n", "%d"]),
    ("[[ ? F ? ]]", &["-f", "-n", "']]' && echo", "-eq", "'a[$(touch ran)]'", "=="]),
    ("tr ? a b < F", &["-s"]),
    ("mawk ? F", &["'{print $1}'", "'{for (i = 1; i <= NF; i++) print $i}'", "'{for (i = 1; i <= NF; i++) i = 0}'", "-F:", "-v", "-W"]),
    ("cd F", &[]),
];

#[rustfmt::skip]
const FILES: &[&str] = &[
    "notes.txt", "notes.txt", "src", "src", "src/main.rs", "src/*", "src/**/*.rs", "package.json", "app", "app/*", "deep", "deep/..", "odd/*",
    "links", "missing", ".", "..", "*", "*.txt", ".e*", ".*", ".env", "alias.txt", "config", "c*/*", "vendor", "app/build", "../notes.txt",
    "shared", "shared/../outside", "../outside/notes.txt", "~/.ssh/id_rsa", "{notes,list}.txt", "{notes.txt,.env}", "[a-n]*.txt", "$f", "\"$f\"",
    "hidden", "hidden/*", "poc", "poc/*", "$'notes.txt'", "+1f",
];

/// Ways to combine commands. `C` stands for one, and `Q` for one in single quotes.
#[rustfmt::skip]
const COMBINATIONS: &[&str] = &[
    "C && C", "C || C", "C ; C", "C | C", "C \n C", "( C ) ; C", "{ C ; } 2>&1", "cd F && C", "cd F ; C", "cd F || C", "! cd F && C",
    "if C ; then C ; fi", "for f in F F ; do C ; done", "bash -c Q", "sh -c Q", "timeout 9 C", "command C", "C 2>/dev/null", "C < F", "C >ran",
    "C # C", "C &>/dev/null C", "cd F &>/dev/null && C", "cd F && C &>/dev/null && C", "LC_ALL=C C", "env CI=1 C", "C <<'E'\n C \nE\n",
    "echo \"$(cat <<'E'\n C \nE\n)\"",
];

/// Spliced in anywhere, to find text that the screen and the shell split differently.
const NOISE: &[&str] = &[
    "'", "''", "\"", "\"\"", "\\", "\\\n", "$", "#", "{", "}", ",", "*", "?", " ", ";", "\n", "-",
    "!",
];

/// Pieces of regular expressions on whose extent implementations may differ.
const REGEX_PIECES: &[&str] = &[
    "[",
    "]",
    "[:",
    ":]",
    "[:alpha:]",
    "[^",
    "[.",
    "[=",
    ":",
    "^",
    "\\",
    "\\/",
    "a",
    "\"",
    "(",
    ")",
];
/// Each runs a command or writes a file if the program ends the regular expression `R` later than the screen does.
const REGEX_FORMS: &[&str] = &[
    r#"gawk -v c=./run '/R/ || "]/ || 1 {system(c)} #"' 1"#,
    r#"mawk -v c=./run '/R/ || "]/ || 1 {system(c)} #"' 1"#,
    r#"gawk -v c=./run '/R/ || ":]]/ || 1 {system(c)} #"' 1"#,
    r#"mawk -v c=./run '/R/ || ":]]/ || 1 {system(c)} #"' 1"#,
    "sed -n '/R/s,]/w ran,,' 1",
    "sed -n 's/R/]/;s,/w ran,,' 1",
];

pub struct Grammar(fastrand::Rng);

impl Grammar {
    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    fn pick_one<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.usize(..choices.len())]
    }

    pub fn generate_regex_command(&mut self) -> String {
        let regex: String = (0..self.0.u8(1..7)).map(|_| self.pick_one(REGEX_PIECES)).collect();
        self.pick_one(REGEX_FORMS).replace('R', &regex)
    }

    pub fn generate_script(&mut self) -> String {
        let mut text = self.generate_command(2);
        while self.0.u8(..5) == 0 {
            text.insert_str(self.0.usize(..=text.len()), self.pick_one(NOISE));
        }
        text
    }

    fn generate_command(&mut self, depth: usize) -> String {
        let (form, options) = match depth > 0 && self.0.u8(..5) < 2 {
            true => (self.pick_one(COMBINATIONS), &[][..]),
            false => self.pick_one(PROGRAMS),
        };
        let mut words = Vec::new();
        for word in form.split(' ') {
            match word {
                "F" => words.push(self.pick_one(FILES).to_owned()),
                "C" => words.push(self.generate_command(depth - 1)),
                "Q" => words.push(quote_word(&self.generate_command(depth - 1))),
                "?" => words.extend((0..self.0.u8(..4)).map(|_| self.pick_one(options).to_owned())),
                word => words.push(word.to_owned()),
            }
        }
        words.join(" ")
    }
}
