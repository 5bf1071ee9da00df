//! Sources on an FTP server on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

use crate::{Host, assert_fails};

fn serve(mut control: &TcpStream) -> std::io::Result<()> {
    let data = TcpListener::bind("127.0.0.1:0")?;
    let [high, low] = data.local_addr()?.port().to_be_bytes();
    control.write_all(b"220-Welcome\r\n530 is only text here\r\n220 Ready\r\n")?;
    for line in BufReader::new(control).lines() {
        let line = line?;
        let reply = match line.split_once(' ').unwrap_or((&line, "")) {
            ("USER", _) => "331 Password?".to_owned(),
            ("PASS", "anonymous@" | "hunter@2") | ("TYPE", "I") => "230 Fine".to_owned(),
            ("PASS", _) => "530 Login incorrect".to_owned(),
            // Nothing listens at this address, as behind NAT.
            ("PASV", _) => format!("227 Entering Passive Mode (127,0,0,9,{high},{low})."),
            ("RETR", path @ ("pub/hello" | "cut")) => {
                data.accept()?.0.write_all(b"hello\n")?;
                format!("150 Sending\r\n{}", if path == "cut" { "426 Transfer aborted" } else { "226 Done" })
            }
            _ => "550 No such file".to_owned(),
        };
        write!(control, "{reply}\r\n")?;
    }
    Ok(())
}

#[test]
fn only_a_whole_file_is_taken_from_an_ftp_server() {
    let (host, listener) = (Host::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || listener.incoming().flatten().for_each(|control| drop(serve(&control))));
    host.write("it", "old");
    for (login, path, cause) in [
        ("", "cut", "426 Transfer aborted"),
        ("", "none", "550 No such file"),
        ("me:wrong@", "pub/hello", "530 Login incorrect"),
        ("me:a%0D%0Ab@", "pub/hello", "line break"),
    ] {
        let arguments = format!("source: 'ftp://{login}{address}/{path}', skip_verify: True");
        assert_fails(&host.single("file.managed", &arguments), cause);
    }
    assert_eq!(host.read("it"), "old");

    let sources = format!("['ftp://{address}/none', 'ftp://me:hunter%402@{address}/pub/hello']");
    host.single("file.managed", &format!("source: {sources}, source_hash: b1946ac92492d2347c6235b4d2611184"));
    assert_eq!(host.read("it"), "hello\n");
    assert_eq!(
        host.minion.call(&["cp.get_url", &format!("ftp://{address}/pub/hello"), "None"]).local(),
        "hello\n"
    );
}
