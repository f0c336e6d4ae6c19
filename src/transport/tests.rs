//! The client against servers that answer out of order, never, or by hanging up.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use super::*;
use crate::names::Credentials;
use crate::net::{Clock, MemoryNetwork, Network, Tasks};
use crate::wire::Frame;

const ADDRESS: &str = "127.0.0.1:7";
const LIMIT: Duration = Duration::from_secs(3);

/// Each request that the server received, with the connection that it came on.
type Received = RefCell<Vec<(usize, Frame)>>;

async fn with_server(
    options: ClientOptions,
    react: fn(&Outbox, &[(usize, Frame)]),
    test: impl AsyncFnOnce(Client, &Received),
) {
    let (tasks, network) = (Tasks::default(), Rc::new(MemoryNetwork::default()));
    let (mut listener, received) = (network.listen(7).await.unwrap(), Rc::<Received>::default());
    let log = received.clone();
    tasks.spawner().spawn(async move {
        for connection in 0.. {
            let (stream, outbox) = (listener.accept().await.unwrap().0, Outbox::default());
            let _ = pump(stream, &outbox, |frame| {
                log.borrow_mut().push((connection, frame.decode()?));
                react(&outbox, &log.borrow());
                Ok(())
            })
            .await;
        }
    });
    let client = Client::new(network.clone(), Clock::paused(), tasks.spawner(), options);
    tasks.run_until(test(client, &received)).await;
}

/// Echoes a request's code and body; ignores 1, and hangs up on 2.
fn echo(outbox: &Outbox, received: &[(usize, Frame)]) {
    let (_, request) = received.last().unwrap();
    match request.code {
        1 => {}
        2 => outbox.close(),
        code => outbox.send(&request.reply(code).with_body(request.body.clone())),
    }
}

#[tokio::test(start_paused = true)]
async fn replies_find_their_requests_in_any_order() {
    let backwards = |outbox: &Outbox, received: &[(usize, Frame)]| {
        if received.len() == 2 {
            received
                .iter()
                .rev()
                .for_each(|(_, request)| outbox.send(&request.reply(request.code)));
        }
    };
    with_server(ClientOptions::default(), backwards, async |client, _| {
        let [first, second] =
            [10, 20].map(|code| client.call(ADDRESS, Frame::request(code), LIMIT));
        assert_eq!((first.await.unwrap().code, second.await.unwrap().code), (10, 20));
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_timeout_fails_the_other_requests_and_leads_to_a_new_connection() {
    with_server(ClientOptions::default(), echo, async |client, received| {
        let patient = client.call(ADDRESS, Frame::request(1), LIMIT * 10);
        let error = client.call(ADDRESS, Frame::request(1), LIMIT).await.unwrap_err();
        assert_eq!(error.to_string(), "127.0.0.1:7 did not answer within 3s");
        assert!(matches!(patient.await, Err(RemotingError::Closed { .. })));
        client.call(ADDRESS, Frame::request(0), LIMIT).await.unwrap();
        assert_eq!(received.borrow().iter().map(|it| it.0).collect::<Vec<_>>(), [0, 0, 1]);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn errors_tell_a_hang_up_from_an_address_that_nothing_listens_on() {
    with_server(ClientOptions::default(), echo, async |client, _| {
        let hang_up = client.call(ADDRESS, Frame::request(2), LIMIT).await;
        assert!(matches!(hang_up, Err(RemotingError::Closed { ever_answered: false, .. })));
        for address in ["127.0.0.1:8", "nowhere"] {
            let refused = client.call(address, Frame::request(0), LIMIT).await;
            assert!(matches!(refused, Err(RemotingError::Unreachable { .. })));
        }
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn what_was_queued_before_a_close_arrives_in_order() {
    with_server(
        ClientOptions::default(),
        |_, _| {},
        async |client, received| {
            (10..13).for_each(|code| client.send(ADDRESS, Frame::request(code)));
            drop(client);
            tokio::time::sleep(LIMIT).await;
            let seen: Vec<_> =
                received.take().iter().map(|(_, it)| (it.code, it.is_one_way())).collect();
            assert_eq!(seen, [(10, true), (11, true), (12, true)]);
        },
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn frames_larger_than_the_sockets_buffers_cross_both_ways_at_once() {
    with_server(ClientOptions::default(), echo, async |client, _| {
        let request = Frame::request(0).with_body(vec![9; 3 << 20].into());
        for reply in [(); 3].map(|()| client.call(ADDRESS, request.clone(), LIMIT)) {
            assert!(reply.await.unwrap().body == request.body);
        }
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn an_advertised_address_is_reached_elsewhere_with_a_signed_request() {
    let options = ClientOptions {
        reach: Some(Rc::new(|name| (name == "inside:1").then(|| ADDRESS.parse().unwrap()))),
        credentials: Some(Credentials { access_key: "me".into(), secret_key: "secret".into() }),
        ..ClientOptions::default()
    };
    with_server(options, echo, async |client, received| {
        client.call("inside:1", Frame::request(0), LIMIT).await.unwrap();
        let fields = received.take().remove(0).1.fields;
        assert_eq!(fields.get("AccessKey"), Some("me"));
        assert_eq!(fields.get("Signature"), Some("KS3YlfExjjAdnLiwiIeeNX5KG7k="));
    })
    .await;
}
