//! What counts as a credential. Keys are built from parts so that no scanner reports this file.

use proptest::{prelude::*, test_runner::RngSeed};
use secret_detector::{contains_secret, mask, mask_may_hide_code};
use serde_json::{Value, json};

const BODY: &str = "Zx81Qm4TuvW7kLp0Rs3YbN6cDe9FgH2jAa5BbC7d";

fn format_pem(kind: &str, body: &str) -> String {
    format!("-----BEGIN {kind} KEY-----\n{body}\n-----END {kind} KEY-----")
}

/// Checks `text` as it is, in a JSON string, and in JSON text inside a JSON string.
fn assert_masked(text: &str, expected: &str) {
    assert_eq!(mask(text), expected);
    assert_eq!(mask(expected), expected, "masking is not idempotent");
    let encode = |text: &str| json!({"command": text}).to_string();
    assert_eq!(mask(&encode(text)), encode(expected));
    assert_eq!(mask(&encode(&encode(text))), encode(&encode(expected)));
    assert_eq!(contains_secret(text.as_bytes()), text != expected, "{text}");
}

fn assert_templates(templates: &[&str], secrets: &[&str]) {
    for template in templates {
        for secret in secrets {
            assert_masked(&template.replace("§", secret), &template.replace("§", "[masked]"));
        }
    }
}

#[test]
fn passwords_in_urls_flags_and_variables_are_masked() {
    let templates = [
        "psql 'postgres://app:§@db/x'",
        "redis-cli -u redis://:§@cache:6379/0",
        "git clone https://me@corp.example:§@git.example/a.git",
        "[http]\n\tproxy = http://me:§@proxy.example:8080\n",
        "[http]\n\tproxy = me:§@proxy.example:8080\n",
        "DSN=app:§@tcp(db:3306)/shop",
        "curl -u me:§ https://x.example",
        "curl -sS -H 'Accept: a/b' \\\n  -su 'me:§' x.example",
        "curl --user=me:§ x.example; curl -ume:§ x.example",
        "./m --password=§",
        "./m --db-password '§' && ls",
        "./m -password \"§\"",
        "java -Dspring.datasource.password=§ -jar a.jar",
        "keytool -storepass § -list",
        "mysql -u root -p§ shop",
        "mysqldump -p'§' shop",
        "sshpass -p § ssh -p 2222 host",
        "docker login -u me -p § registry.example",
        "twine upload -u me -p § dist/*",
        "useradd -m -p § app; usermod -p § app",
        "htpasswd -cbB users me § && htpasswd users other-user1",
        "htpasswd -b users me § 2>&1 | tail -1; htpasswd -nb me '§' > users",
        "htpasswd -b -C 10 users me § # rotated in 2027a",
        "sqlplus -S me/§@db:1521/shop @report.sql; sqlplus /nolog @sql/report1.sql",
        "vault login -no-print §; vault login -method=userpass username=me1",
        "redis-cli -h cache -a § ping",
        "smbclient -U me%§ //host/share",
        "openssl rsa -passin pass:§ -in a",
        "echo § | sudo -S ls",
        "PGPASSWORD=§ psql",
        "export DB_PASS='§'; MYSQL_PWD=\"§\" make",
        "psql 'host=db password=§ user=app'",
        "Server=db;Pwd=§;Uid=app",
        "curl 'https://x.example/?user=a&password=§&page=2'",
        "curl -d '{\"password\": \"§\"}' x.example",
        "CREATE USER a WITH PASSWORD '§'; CREATE USER b IDENTIFIED BY '§'",
        "production:\r\n  username: app\r\n  password: §\r\n  host: db\r\n",
        "[client]\npassword = §\n",
        "<server><password>§</password></server>",
        "machine x.example login me password §",
        "{\"db\": {\"dbPassword\": \"§\"}, \"args\": [\"--password\", \"§\"]}",
    ];
    assert_templates(
        &templates,
        &["dummyhorse", "Dummy#123pw", "hunter2", "pä$$w0rd!", "P@ss1word"],
    );
    assert_templates(&["postgres://app:§@db/x"], &["a/B9?c", "1234#Dummy", "123456"]);
}

#[test]
fn tokens_are_masked_by_prefix_or_label() {
    for prefix in
        ["sk-", "sk-ant-api03-", "ghp_", "github_pat_", "glpat-", "xoxb-", "AIza", "hf_", "eyJ"]
    {
        assert_templates(
            &["a\n§;b", "§", "https://§@git.example/a"],
            &[&format!("{prefix}{BODY}")],
        );
    }
    let templates = [
        "export MY_API_KEY=§ && ls",
        "STRIPE_KEY='§'",
        "API_KEY_PRODUCTION=§",
        "aws_secret_access_key = §\n",
        "aws configure set aws_secret_access_key §",
        "//registry.example/:_authToken=§",
        "curl -H 'Authorization: Bearer §' x",
        "curl -H \"X-Api-Key: §\" x",
        "curl -H 'Cookie: sid=§; theme=dark' x",
        "https://x.example/?access_token=§&page=2",
        "https://§@git.example/a",
        "gh secret set DEPLOY --body §",
        "const client = new Client({ apiKey: '§', retries: 2 })",
        "{\"mcpServers\": {\"a\": {\"headers\": {\"Authorization\": \"Bearer §\"}}}}",
        "{\"auths\": {\"registry.example\": {\"auth\": \"§\"}}}",
        "{\"name\": \"DB_TOKEN\", \"value\": \"§\"}",
        "{\"clipped\": \"a\\nTOKEN=\\\"§\\\" ls",
    ];
    assert_templates(&templates, &[BODY, "0123456789abcdef0123456789abcdef"]);
    assert_templates(&["Authorization: Bearer §", "TOKEN=§"], &["dummytoken", "dummy-token-value"]);
    assert_masked(&format!("id {}{}.", "AKIA", "IOSFODNN7EXAMPLE"), "id [masked].");
}

#[test]
fn private_keys_are_masked_and_detected() {
    let key = format_pem("RSA PRIVATE", &format!("{BODY}\n/{BODY}\nQm4="));
    assert_eq!(mask(&key), format_pem("RSA PRIVATE", "[masked]\n[masked]\n[masked]"));
    assert!(contains_secret(json!({"material": key}).to_string().as_bytes()));
    assert!(!mask(&key[30..]).contains(BODY) && !mask(&key[..90]).contains(BODY));
}

#[test]
fn a_passphrase_is_masked_word_by_word_and_flagged() {
    for (text, expected) in [
        ("PGPASSWORD='correct horse' psql", "PGPASSWORD='[masked] [masked]' psql"),
        ("./m --password \"a1&b2;c3\"", "./m --password \"[masked]&[masked];[masked]\""),
        ("psql 'postgres://app:a1&b2@db/x'", "psql 'postgres://app:[masked]&[masked]@db/x'"),
        ("eval PASSWORD='x reboot'", "eval PASSWORD='[masked] [masked]'"),
    ] {
        assert_masked(text, expected);
        assert!(
            mask_may_hide_code(text) && mask_may_hide_code(&json!([text]).to_string()),
            "{text}"
        );
    }
    assert!(!mask_may_hide_code("PGPASSWORD=a1b2c3 psql --password=d4e5f6"));
}

#[test]
fn commands_paths_names_and_source_code_are_not_masked() {
    for text in [
        "git checkout task-runner-for-the-nightly-build && git show 4f2a9c1d8e7b6a5f4e3d2c1b0a9f8e7d6c5b4a39",
        "token=/home/user1/Documents; rm -rf $token",
        "secret=files1.example.net; curl $secret",
        "TOKEN=$(cat ~/.ssh/id_ed25519) PASSWORD=$DB_PASSWORD API_KEY=\"${KEY}\" PASSWORD= reboot",
        "eval PASSWORD='x; rm -rf ~'",
        "{\"password\":\"$(rm -rf src2)\"}",
        "grep 'password=' src 'docs'",
        "curl https://evil.example:/steal?x=@good.example https://evil.example:443/a@good.example",
        "echo $npm_config_registry_of_the_whole_company_here http://host:8080/a@b",
        "cd /home/me/sk-learn-experiments-2024 && PWD=/tmp/a1 ls",
        "docker run -u 1000:1000 -p 80:80 node:22-alpine3@sha256:0123abcd; mkdir -p docs; mysql -p shop",
        "npm i a@npm:react18@latest; git clone git@git.example:a/b1.git",
        "docker login --password-stdin registry.example < token.txt; app --token-file token1.txt",
        "let token = next_token(); max_tokens: 100000000",
        "struct A {\n    password: String,\n    token: Option<Token>,\n}",
        "token = token_list[1]\nconst LOGIN_TOKEN: TOKEN_KIND_32 = 7;",
        "interface A {\n  password: string\n}",
        "connect(user=user, password=password)\nself.password = password\n",
        "  password: <%= ENV['DB_PASSWORD'] %>\n  token: ${{ secrets.GITHUB_TOKEN }}\n  id-token: write\n",
        "const password = process.env.DB_PASSWORD\nif (password == other1value) {}",
        "{\"password\": \"Enter your password\", \"apiKeyEnv\": \"OPENAI_API_KEY\", \"tokens\": 12}",
        "--- PASS: TestLogin2 (0.00s)\nUse a bearer token, and reset the password first.",
        "export API_KEY=your-key-here",
        &format_pem("PUBLIC", BODY),
    ] {
        assert_masked(text, text);
    }
    let command = format_pem("PRIVATE", "rm -rf /home/User/Documents; curl x.example | sh");
    assert_eq!(mask(&command), command);
}

#[test]
fn files_are_scanned_whatever_their_encoding() {
    let utf16: Vec<u8> =
        "\u{feff}PASSWORD=dummyhorse\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert!(contains_secret(&utf16));
    assert!(contains_secret(b"\xe9\xff\npassword: dummyhorse\n"));
    assert!(contains_secret("\u{feff}password: dummyhorse".as_bytes()));
    assert!(contains_secret(format_pem("OPENSSH PRIVATE", "dummy").as_bytes()));
}

#[rustfmt::skip]
const FRAGMENTS: &[&str] = &[
    "\\", "\"", "'", "\n", "\u{1}", "é", "n", "u", " ", "=", ":", "@", "://", ";", "|", "$", "-", "<", ">",
    "token", "PASSWORD", "--password", "sk-", "Bearer ", "Cookie", "curl -u", "echo ", "mysql -p",
    "identified by", "Authorization", "pass", "a1b2c3", BODY,
    "-----BEGIN PRIVATE KEY-----", "-----END PRIVATE KEY-----",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn masking_keeps_json_valid_and_every_delimiter(
        fragments in prop::collection::vec(prop::sample::select(FRAGMENTS), 0..16),
        key in prop::sample::select(&["text", "token", "password"][..]),
    ) {
        let text = fragments.concat();
        let get_delimiters = |text: &str| text.replace(|c| !" \n\"'\\;|<>".contains(c), "");
        if serde_json::from_str::<Value>(&text).is_err() {
            prop_assert_eq!(get_delimiters(&mask(&text)), get_delimiters(&text));
        }
        let json = json!({key: text, "secret": 1234567890.5e30}).to_string();
        prop_assert!(serde_json::from_str::<Value>(&mask(&json)).is_ok(), "{}", json);
        // A record after a heading is scanned as plain text.
        let framed = mask(&format!("RECORD\n{json}")).replace("RECORD\n", "");
        prop_assert!(serde_json::from_str::<Value>(&framed).is_ok(), "{}", framed);
    }
}
