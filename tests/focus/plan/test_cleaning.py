import random
import string

import pytest

from cortex.focus.plan import one_line, redact


@pytest.mark.parametrize(
    "text",
    [
        "postgres://admin:swordfish@db:5432/shop",
        "could not GET https://shop.example/reset/swordfish",
        "shop.example/reset?code=swordfish&x=1",
        "shop.example/find?swordfish",
        "localhost:3000/back#access=swordfish",
        "GET /api/reset?swordfish 500",
        "DB_PASSWORD=swordfish",
        "DB_PASSWORD_PROD=swordfish",
        "<db:Password>a swordfish</db:Password>",
        "{'api_key': 'a swordfish'}",
        '{"client_secret" : "swordfish"}',
        "Authorization: Bearer swordfish",
        "Cookie: a=1; id=swordfish",
        "login --password swordfish",
        "mysql -pswordfish",
        "curl -u me:swordfish",
        "the password is swordfish",
        "wrong password 'swordfish'",
        "pass\u200bword：swordfish",
        "-----BEGIN PRIVATE KEY-----\nswordfish",
        "bad key sk-ant-swordfish-swordfish",
        "Inbox - swordfish@mail.example",
        "/home/swordfish/shop/a.py",
        r"C:\Users\swordfish\a.py",
    ],
)
def test_a_secret_is_hidden(text):
    assert "swordfish" not in redact(text) and "[hidden]" in redact(text)


def test_codes_and_card_numbers_are_hidden():
    assert redact("Code 483920 for card 4111 1111 1111 1111") == "Code [hidden] for card [hidden]"


@pytest.mark.parametrize(
    "alphabet", ["0123456789abcdef", string.ascii_letters + string.digits + "+/", string.ascii_uppercase + "234567"]
)
def test_random_keys_with_no_name_or_prefix_are_hidden_even_across_the_cut(alphabet):
    rng = random.Random(0)
    for _ in range(300):
        key = "".join(rng.choices(alphabet, k=rng.choice([32, 40, 64])))
        assert key[:10] not in redact(f"rejected {key}", 25), key


@pytest.mark.parametrize(
    "text",
    [
        "KeyError: 'items'",
        "AbstractSingletonProxyFactoryBean in src/components/CheckoutForm",
        "Why is my token refresh slow? - Basic questions",
        "Notes of 2026-03-02, on C# and Python 3.12",
    ],
)
def test_ordinary_text_is_kept(text):
    assert redact(text) == text


def test_text_is_made_one_plain_bounded_line():
    assert one_line("\x1b[31ma\r\n\u202eb\x00\ud83d", 9) == "a b"
    assert one_line("word " * 1_000_000, 11) == "word word…"
