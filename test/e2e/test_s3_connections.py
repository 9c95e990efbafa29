"""TLS, endpoints, throttling and silence. A proxy in front of MinIO stands in for a store that misbehaves."""

import itertools
import time

import pytest
from harness import (
    assert_no_success,
    feedbench,
    needs_ipv6,
    needs_s3,
    of_format,
    run,
    strace,
    summary,
    take_trace,
    tiny,
)
from store import OPTIONS, certificate

pytestmark = needs_s3
TWO_PARTS = {"num_files_train": 1, "num_samples_per_file": 2, "record_length": 5 * 2**20}


def test_tls_is_verified(new_proxy, data):
    flags = [*tiny(**data), "-p", f"{OPTIONS}.endpoint_url={new_proxy(certificate('ca')).url}"]
    feedbench("datagen", *flags, status=1).says("certificate", "ca_file")
    feedbench("datagen", *flags, f"{OPTIONS}.ca_file=ca")
    assert run(*flags, env={"AWS_CA_BUNDLE": "ca"})["feedbench"]["samples_read"] == 64
    other = new_proxy(certificate("other", "127.0.0.2"))
    for authority in ("other", "ca.key", "missing"):
        feedbench("run", *flags, f"{OPTIONS}.ca_file={authority}", status=1).says("ca_file")
    misnamed = [f"{OPTIONS}.endpoint_url={other.url}", f"{OPTIONS}.ca_file=other"]
    feedbench("run", *flags, *misnamed, status=1).says("certificate", "127.0.0.1")


def test_the_authorities_are_read_once_however_many_connections_there_are(new_proxy, data):
    flags = tiny("unet3d", num_files_train=24, num_samples_per_file=1, batch_size=1, read_threads=8, **data)
    feedbench("datagen", *flags)
    secure = new_proxy(certificate("authority.pem"))
    secure.closes_connections = True
    run(*flags, f"{OPTIONS}.endpoint_url={secure.url}", f"{OPTIONS}.ca_file=authority.pem", via=strace("openat"))
    assert len(secure.connections) > 24 and len(take_trace("authority.pem")) == 1


def test_secure_gives_the_scheme_of_an_endpoint_without_one(proxy, data):
    bare = [*tiny(**data), "-p", f"{OPTIONS}.endpoint_url={proxy.url.removeprefix('http://')}"]
    feedbench("datagen", *bare, status=2).says(f"{OPTIONS}.secure")
    feedbench("datagen", *bare, f"{OPTIONS}.secure=false")
    run(*tiny(**data), "-p", f"{OPTIONS}.secure=false")


def test_an_endpoint_that_is_named_twice_gets_twice_the_requests_on_connections_that_are_kept(proxy, new_proxy, data):
    flags = of_format("npz", num_files_train=60, num_samples_per_file=1, read_threads=1, **data)
    feedbench("datagen", *flags)
    first, second = new_proxy(), new_proxy()
    run(*flags, env={"S3_ENDPOINT_URIS": f"{first.url},{first.url},{second.url}"})
    assert (first.count("GET", "img_"), second.count("GET", "img_")) == (40, 20)
    assert len(first.connections) <= 3 and len(second.connections) <= 2


@needs_ipv6
def test_an_endpoint_with_an_ipv6_address(new_proxy, data):
    endpoint = new_proxy(ipv6=True)
    feedbench("datagen", *tiny(**data), "-p", f"{OPTIONS}.endpoint_url={endpoint.url}")
    assert endpoint.count("PUT", "img_") == 8
    bare = endpoint.url.removeprefix("http://")
    run(*tiny(**data), "-p", f"{OPTIONS}.endpoint_url=['{bare}','{bare}']", f"{OPTIONS}.secure=false")


def test_throttling_is_waited_out_counted_and_said(proxy, data):
    flags = tiny(**data)
    feedbench("datagen", *flags)
    proxy.inject("SlowDown", "GET", "img_3_of_8", times=1)
    feedbench("run", *flags, "-r", "out").says("try 2 follows in 1", "warning: the server throttled 1 of")
    own = summary()["feedbench"]
    assert [own["storage"][key] for key in ("throttled", "errors", "retries", "timeouts")] == [1, 1, 1, 0]
    assert any("throttled" in warning for warning in own["warnings"])


def test_throttling_that_does_not_end_is_named_within_the_stall_timeout(proxy, data):
    flags = tiny(**data)
    feedbench("datagen", *flags)
    proxy.inject("SlowDown", "GET", "img_3_of_8")
    done = feedbench("run", *flags, "-r", "out", "--stall-timeout", 3, status=1)
    assert "stalled" not in done.says("img_3_of_8", "SlowDown", "overloaded").err
    assert_no_success()


@pytest.mark.parametrize("fault", ["silence", "silence in the body"])
def test_a_get_that_is_never_answered_is_sent_again(proxy, data, fault):
    flags = tiny(**data)
    feedbench("datagen", *flags)
    proxy.inject(fault, "GET", "img_3_of_8", times=1)
    feedbench("run", *flags, "-r", "out", "--stall-timeout", 6).says(
        "silent for 1.5 s", "warning: the server fell silent"
    )
    own = summary()["feedbench"]
    assert own["samples_read"] == 64 and own["storage"]["timeouts"] >= 1


def test_a_store_that_is_slow_to_answer_is_waited_for_and_asked_twice_only_once(proxy, data):
    flags = tiny(num_files_train=1, read_threads=1, epochs=2, **data)
    feedbench("datagen", *flags)
    proxy.inject(lambda: time.sleep(2), "GET", "img_")
    assert run(*flags, "--stall-timeout", 6)["feedbench"]["storage"]["timeouts"] == 1


def test_each_range_of_a_file_has_tries_of_its_own(proxy, data):
    flags = of_format("indexed_binary", num_files_train=1, read_threads=1, **data)
    feedbench("datagen", *flags)
    numbers = itertools.count()
    proxy.fault = lambda request: (
        "InternalError 500" if "GET" in request and request.endswith("binary") and next(numbers) % 2 == 0 else None
    )
    assert run(*flags, f"{OPTIONS}.s3_max_attempts=2")["feedbench"]["storage"]["retries"] >= 2


def test_a_reader_that_pauses_is_no_silence_of_the_server(proxy, data):
    flags = tiny(num_files_train=1, num_samples_per_file=12, record_length=2**20, batch_size=6, read_threads=1, **data)
    feedbench("datagen", *flags)
    keys = ["train.computation_time=2.5", "reader.prefetch_size=0", "reader.read_threads=0"]
    assert run(*flags, *keys, "--stall-timeout", 8)["feedbench"]["storage"]["timeouts"] == 0


def test_a_slow_upload_and_a_slow_completion_that_make_progress_outlast_both_timeouts(proxy, data):
    proxy.upload_bytes_per_second = 2 * 2**20
    proxy.inject("blanks", "POST", "uploadId")
    feedbench("datagen", *tiny(**TWO_PARTS, **data), "--stall-timeout", 2.8)
    assert proxy.count("POST", "uploadId") == 1
