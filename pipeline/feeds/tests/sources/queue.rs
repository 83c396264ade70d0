//! The queue's bound, and what a receipt means.

use feedlog_feeds::{Closed, queue};
use feedlog_model::Chunk;

use crate::rig::never;

fn chunk(bytes: usize) -> Chunk {
    Chunk::over(Default::default(), 0, vec![0; bytes])
}

#[tokio::test]
async fn a_full_queue_makes_the_sender_wait_and_a_huge_chunk_passes_alone() {
    let (outlet, inlet) = queue(10_000);
    outlet.send(chunk(6_000)).await.unwrap();
    never(outlet.send(chunk(6_000))).await;
    never(outlet.send(chunk(50_000))).await;
    inlet.recv().unwrap();
    outlet.send(chunk(50_000)).await.unwrap();
    drop(outlet);
    assert!(inlet.recv().is_some() && inlet.recv().is_none());
}

#[tokio::test]
async fn a_receipt_that_is_never_confirmed_is_an_error() {
    let (outlet, inlet) = queue(10_000);
    let (mut first, mut second) =
        (outlet.send(chunk(1)).await.unwrap(), outlet.send(chunk(1)).await.unwrap());
    let parcel = inlet.recv().unwrap();
    never(first.durable()).await;
    inlet.confirmer().confirm_through(parcel.ticket);
    drop(inlet);
    assert_eq!((first.durable().await, second.durable().await), (Ok(()), Err(Closed)));
    assert!(outlet.send(chunk(1)).await.is_err());
}
