use crate::client::{ClientSpec, Vendor};

fn refusal(text: &str) -> String {
    text.parse::<ClientSpec>().unwrap_err()
}

#[test]
fn every_form_prints_as_it_was_written() {
    for text in [
        "reference",
        "mutant:commits-early",
        "java:4.1.0-incubating",
        "java:com.example:our-client:1.0",
        "java:./my jars/a:b",
        "go:v2.1.3-0.20251226070945-2173d070fd1b",
        "go:.",
        "python:0.4.4",
        "rust:../客户端",
        "exec:python3 'my driver.py'",
    ] {
        assert_eq!(text.parse::<ClientSpec>().unwrap().to_string(), text);
    }
}

#[test]
fn a_go_version_gets_its_v() {
    assert_eq!("go:2.1.2".parse::<ClientSpec>().unwrap().to_string(), "go:v2.1.2");
}

#[test]
fn a_version_cannot_carry_markup_or_options() {
    for kind in ["java", "go", "python", "rust"] {
        for version in ["1<a>", "1\nreplace x", "1\"", "--help", "${x}", "1 2", "[1,2)"] {
            assert!(refusal(&format!("{kind}:{version}")).contains("neither a version nor a path"));
        }
    }
    assert!(refusal("java:a:<b>:1").contains("not a Maven artifact"));
}

#[test]
fn mistakes_are_named() {
    assert!(refusal("jvaa:5.3.3").contains("`java`"));
    assert!(refusal("go").contains("`go:v2.1.2`"));
    assert!(refusal("java:a:b").contains("GROUP:ARTIFACT:VERSION"));
    assert!(refusal("exec:run 'this").contains("closing '"));
    assert!(refusal("exec:''").contains("empty"));
}

#[test]
fn a_command_is_split_but_not_expanded() {
    let spec = r#"exec:./a\ b "c \"d\"" '$HOME\' '' *;x"#.parse();
    let Ok(ClientSpec::Vendor(Vendor::Exec(line))) = spec else { panic!("{spec:?}") };
    assert_eq!(line.program, "./a b");
    assert_eq!(line.arguments, [r#"c "d""#, r"$HOME\", "", "*;x"]);
}
