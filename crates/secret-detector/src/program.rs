//! Programs that take a password in an operand, or in an option whose name does not say so.

use std::{iter, ops::Range};

use crate::{
    label::Label,
    value::{self, Context, Word, find_run, find_word},
};

/// How many bytes of a command are searched for the option.
const MAX_COMMAND_BYTES: usize = 2048;

const MAX_ARGUMENT_COUNT: usize = 40;
const MAX_NAME_BYTES: usize = 24;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    /// `-p PASSWORD` or `-pPASSWORD`.
    Password,
    /// Only `-pPASSWORD`: the next word is an operand.
    Attached,
    /// `-u USER:PASSWORD`, with this separator.
    UserAnd(char),
    /// The first operand, if a pipe sends it to a program that reads a password.
    Piped,
    /// The first operand.
    FirstOperand,
    /// The last operand, if a cluster of options has this letter.
    LastOperand(char),
    /// An operand `USER/PASSWORD@DATABASE`.
    ConnectString,
}

pub struct Program {
    /// The start of the program's name, or of a subcommand.
    pub name: &'static str,
    options: &'static [&'static str],
    form: Form,
}

const fn define(name: &'static str, options: &'static [&'static str], form: Form) -> Program {
    Program { name, options, form }
}

pub const PROGRAMS: &[Program] = &[
    define("curl ", &["-u", "-U", "--user", "--proxy-user"], Form::UserAnd(':')),
    define("http ", &["-a", "--auth"], Form::UserAnd(':')),
    define("https ", &["-a", "--auth"], Form::UserAnd(':')),
    define("lftp ", &["-u"], Form::UserAnd(',')),
    define("smbclient ", &["-U", "--user"], Form::UserAnd('%')),
    define("mysql", &["-p"], Form::Attached),
    define("mariadb", &["-p"], Form::Attached),
    define("7z ", &["-p"], Form::Attached),
    define("unrar ", &["-p"], Form::Attached),
    define("sshpass ", &["-p"], Form::Password),
    define("mongo", &["-p"], Form::Password),
    define("login ", &["-p"], Form::Password),
    define("twine ", &["-p"], Form::Password),
    define("useradd ", &["-p"], Form::Password),
    define("usermod ", &["-p"], Form::Password),
    define("cqlsh ", &["-p"], Form::Password),
    define("cypher-shell ", &["-p"], Form::Password),
    define("redis-cli ", &["-a"], Form::Password),
    define("valkey-cli ", &["-a"], Form::Password),
    define("sqlcmd ", &["-P"], Form::Password),
    define("ipmitool ", &["-P"], Form::Password),
    define("mosquitto_", &["-P"], Form::Password),
    define("zip ", &["-P"], Form::Password),
    define("unzip ", &["-P"], Form::Password),
    define("ldap", &["-w"], Form::Password),
    define("openssl ", &["-k"], Form::Password),
    define("ssh-keygen ", &["-N", "-P"], Form::Password),
    define("secret set ", &["-b", "--body"], Form::Password),
    define("vault login ", &[], Form::FirstOperand),
    define("htpasswd ", &[], Form::LastOperand('b')),
    define("sqlplus ", &[], Form::ConnectString),
    define("expdp ", &[], Form::ConnectString),
    define("impdp ", &[], Form::ConnectString),
    define("echo ", &["--password-stdin", "--with-token", "sudo -S", "chpasswd"], Form::Piped),
];

impl Program {
    /// The passwords in the command whose name starts at `offset`.
    pub fn find_password(&self, text: &str, offset: usize) -> Vec<Range<usize>> {
        let is_name = value::is_word_start(text, offset)
            && text[offset..].starts_with(self.name)
            && !text[..offset].ends_with(['-', '.', '_'])
            && text.as_bytes()[offset..].iter().take(MAX_NAME_BYTES).any(|byte| *byte == b' ');
        if !is_name {
            return Vec::new();
        }
        let text = &text[..text.floor_char_boundary(offset + MAX_COMMAND_BYTES)];
        let mut words = split_arguments(text, offset)
            .skip(self.name.split_whitespace().count())
            .take(MAX_ARGUMENT_COUNT)
            .peekable();
        let mut spans = Vec::new();
        let mut has_required_option = false;
        while let Some(word) = words.next() {
            let argument = &text[word.clone()];
            let span = match self.form {
                Form::Piped if argument == "-n" => continue,
                Form::Piped => return self.find_piped(text, word).into_iter().collect(),
                Form::LastOperand(letter) if argument.starts_with('-') => {
                    has_required_option |= argument.contains(letter);
                    continue;
                }
                Form::LastOperand(_) => {
                    if words.peek().is_some_and(|next| is_operand(text, next)) {
                        continue;
                    }
                    let password = self.extract_password(text, word);
                    return password.filter(|_| has_required_option).into_iter().collect();
                }
                Form::FirstOperand | Form::ConnectString if argument.starts_with('-') => continue,
                Form::FirstOperand if argument.contains('=') => continue,
                Form::FirstOperand | Form::ConnectString => {
                    return self.extract_password(text, word).into_iter().collect();
                }
                _ => {
                    match self.options.iter().find_map(|option| self.strip_option(argument, option))
                    {
                        Some("") if text[word.end..].starts_with(['"', '\'']) => {
                            Some(find_word(text, word.end).span)
                        }
                        Some("") if self.form == Form::Attached => None,
                        Some("") => words.peek().cloned(),
                        Some(attached) => Some(word.end - attached.len()..word.end),
                        None => None,
                    }
                }
            };
            spans.extend(span.and_then(|span| self.extract_password(text, span)));
            // Later options belong to the command that it wraps.
            if self.name == "sshpass " {
                break;
            }
        }
        spans
    }

    /// What follows `option` in `argument`, if `argument` is that option.
    fn strip_option<'a>(&self, argument: &'a str, option: &str) -> Option<&'a str> {
        if option.starts_with("--") {
            let rest = argument.strip_prefix(option)?;
            return if rest.is_empty() { Some(rest) } else { rest.strip_prefix('=') };
        }
        // A cluster such as `-sSu`. The separator makes a false match unlikely.
        let is_cluster = matches!(self.form, Form::UserAnd(_))
            && argument.strip_prefix('-').is_some_and(|letters| {
                letters.ends_with(&option[1..])
                    && letters.bytes().all(|byte| byte.is_ascii_alphabetic())
            });
        if is_cluster { Some("") } else { argument.strip_prefix(option) }
    }

    fn extract_password(&self, text: &str, mut span: Range<usize>) -> Option<Range<usize>> {
        if let Form::UserAnd(separator) = self.form {
            let (user, password) = text[span.clone()].split_once(separator)?;
            // Some services take a key as the user, with no password.
            match password.is_empty() {
                true => span.end -= 1,
                false => span.start += user.len() + 1,
            }
        }
        if self.form == Form::ConnectString {
            let operand = &text[span.clone()];
            let login = operand.rsplit_once('@').map_or(operand, |(login, _)| login);
            let (user, _) = login.split_once('/').filter(|(user, _)| !user.is_empty())?;
            span = span.start + user.len() + 1..span.start + login.len();
        }
        let password = &text[span.clone()];
        // After a container's name, `-p 27017:27017` publishes a port.
        let is_port_mapping =
            password.contains(':') && !password.contains(|c: char| c.is_alphabetic());
        (!is_port_mapping && value::is_credential(password, Context::explicit(Label::Password)))
            .then_some(span)
    }

    fn find_piped(&self, text: &str, operand: Range<usize>) -> Option<Range<usize>> {
        let consumer =
            text[operand.end..].trim_start_matches(['"', '\'', ' ']).strip_prefix('|')?;
        let consumer = consumer.split(['\n', ';', '|', '&']).next()?;
        let reads_password = self.options.iter().any(|option| consumer.contains(option));
        reads_password.then(|| self.extract_password(text, operand))?
    }
}

/// Whether `word` is neither a comment's start nor a redirect's descriptor, as in `2>&1`.
fn is_operand(text: &str, word: &Range<usize>) -> bool {
    let is_comment =
        text[word.start..].starts_with('#') && text[..word.start].ends_with([' ', '\t']);
    let is_descriptor = word.len() == 1 && text[word.end..].starts_with(['<', '>']);
    !is_comment && !is_descriptor
}

/// The words of the simple command that starts at `start`, without their quotes.
fn split_arguments(text: &str, start: usize) -> impl Iterator<Item = Range<usize>> {
    let mut position = start;
    iter::from_fn(move || {
        loop {
            position = find_run(text, position, |byte| byte == b' ' || byte == b'\t').end;
            match text[position..].strip_prefix("\\\n") {
                Some(_) => position += 2,
                None => break,
            }
        }
        let Word { span, is_quoted } = find_word(text, position);
        position = span.end;
        if is_quoted {
            position = find_run(text, position, |byte| byte == b'\\').end;
            position += usize::from(text[position..].starts_with(['"', '\'']));
        }
        (is_quoted || !span.is_empty()).then_some(span)
    })
}
