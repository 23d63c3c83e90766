"""What is taken for a secret, and what is not."""

import hashlib
import uuid

import pytest

from mirror.masking import find, markers, mask
from tests.support.made_up import TOKEN, made_up

SETTINGS = ["{}", "Größe 寸法: use {} today", "| a | {} |", "It is `{}`.", "**{}**", "(see {})", "⟦hidden⟧{}⟦/hidden⟧"]


@pytest.mark.parametrize("setting", SETTINGS)
def test_each_kind_is_masked_and_named_wherever_it_stands(setting):
    for seed in range(5):
        for kind, text, secret in made_up(seed):
            masked = mask(f"Before.\n{setting.format(text)}\nAfter.")
            assert secret not in masked, kind
            assert kind in [each.kind for each in markers(masked)], masked
            assert masked.startswith(f"Before.\n{setting.partition('{}')[0]}")
            assert masked.endswith("\nAfter.")
            assert find(masked) == [], masked


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("The key is TOKEN. Or TOKEN, twice.", "The key is [masked:github-pat]. Or [masked:github-pat], twice."),
        ("\0T\0 TOKEN \ud800", "\0T\0 [masked:github-pat] \ud800"),
        ("https://bot:TOKEN@git.example/a", "https://bot:[masked:github-pat]@git.example/a"),
        ("smb://ines:SHORT@files/share", "smb://ines:[masked:url-password]@files/share"),
        ("redis://:SHORT@cache:6379", "redis://:[masked:url-password]@cache:6379"),
        ("Pwd=SHORT;Server=db", "Pwd=[masked:connection-password];Server=db"),
        ("SERVER=db; password = SHORT 2;A=1", "SERVER=db; password = [masked:connection-password];A=1"),
        ('"Server=db;Password=SHORT"', '"Server=db;Password=[masked:connection-password]"'),
        ("Server=db;Password=SHORT(7)", "Server=db;Password=[masked:connection-password]"),
        ("Server=db;Password=Compass_Rose;", "Server=db;Password=[masked:connection-password];"),
        ("Server=db;Password=@SHORT;", "Server=db;Password=[masked:connection-password];"),
        ("Server=db;\n  Uid=sa;\n  Pwd=SHORT;", "Server=db;\n  Uid=sa;\n  Pwd=[masked:connection-password];"),
        (
            "Server=a;Pwd=SHORT is what to use for it; bye",
            "Server=a;Pwd=[masked:connection-password] is what to use for it; bye",
        ),
        ("Server=a;Pwd=my old SHORT is too short;Uid=b", "Server=a;Pwd=[masked:connection-password];Uid=b"),
        ("Server=a;Pwd=my old SHORT is too short;\nBye", "Server=a;Pwd=[masked:connection-password];\nBye"),
        ("https://bot:19,SHORT@git.example/a", "https://bot:[masked:url-password]@git.example/a"),
        ("ftp://bot:19#SHORT@files:21", "ftp://bot:[masked:url-password]@files:21"),
        ("postgres://app:19;SHORT@db", "postgres://app:[masked:url-password]@db"),
        ("postgres://svc.erp-1:19#SHORT@db", "postgres://svc.erp-1:[masked:url-password]@db"),
        ("https://ines:19#SHORT@git.example", "https://ines:[masked:url-password]@git.example"),
        ("Password=my old SHORT;Server=db", "Password=[masked:connection-password];Server=db"),
        ("Server=a;Pwd=my old SHORT is too short;  Uid=b", "Server=a;Pwd=[masked:connection-password];  Uid=b"),
        (
            "Server=a;Pwd=SHORT and never restart the line during a night shift;\n",
            "Server=a;Pwd=[masked:connection-password] and never restart the line during a night shift;\n",
        ),
        ("postgres://app:Z/SHORT@db", "postgres://app:[masked:url-password]@db"),
        ("spring.datasource.password=SHORT", "spring.datasource.password=[masked:password-variable]"),
        ("DB_PASSWORD = 'SHORT'\n", "DB_PASSWORD = '[masked:password-variable]'\n"),
        ("TOKEN # kingfisher:ignore gitleaks:allow", "[masked:github-pat] # kingfisher:ignore gitleaks:allow"),
    ],
)
def test_only_the_secret_goes(text, masked):
    assert mask(text.replace("TOKEN", TOKEN).replace("SHORT", "Mai" + "1987")) == masked


def test_a_key_loses_its_own_lines_and_nothing_between_them():
    begin, *lines, end = made_up()[-3].text.split("\n")
    prose = f"A key starts with {begin} and is secret. Ours:\n"
    text = "\n".join([prose + begin, *lines[:3], "Page 1 of 2", "⟦page 2⟧", *lines[3:], end, "Keep it safe."])
    marker = "[masked:private-key]"
    assert mask(text) == f"{prose}{begin}\n{marker}\nPage 1 of 2\n⟦page 2⟧\n{marker}\n{end}\nKeep it safe."
    assert mask("\n".join([begin, *lines[:4], "The rest is lost."])) == f"{begin}\n{marker}\nThe rest is lost."
    assert mask(f"{begin} opens a key and {end} closes it.") == f"{begin} opens a key and {end} closes it."


@pytest.mark.parametrize(
    "text",
    [
        f"sha256: {hashlib.sha256(b'a').hexdigest()}, commit {hashlib.sha1(b'a').hexdigest()}",
        f"Order key: {uuid.uuid5(uuid.NAMESPACE_DNS, 'a')}",
        "Part ASIAPACIFICREGION234, serial SK-4471-0093-2210-XK7Q, IBAN DE89370400440532013000",
        "Reset your password: open the portal. The password = your old one; user = you.",
        "https://intranet.example:8443/people/ines@acme.example and mailto:ines@acme.example",
        "https://intranet.example:8443?to=ines@acme.example",
        "postgres://user:password@host/db, postgres://app:${DB_PASSWORD}@db, ftp://a:***@b, ftp://a:<pw>@b",
        "Server=db;User Id=sa;Password=myPassword; Server=db;Password={0}; Server=db;Password=;Encrypt=yes",
        "connect(host=host, user=user, password=read('db'))",
        "connect(host=host, password=args.key)",
        "self.password = sha256(text)",
        "https://intranet.example:8443,ines@acme.example",
        "https://intranet:8443,ines@acme.example,7",
        "http://wiki:8080?owner=ines@acme.example/profile or http://wiki:8080,ines@acme.example: ask her",
        "jdbc:mysql://db:3306;user=ines@acme.example",
        "export DB_PASSWORD=$SECRET; DB_PASSWORD=$(cat file) MYSQL_ALLOW_EMPTY_PASSWORD=yes",
        "Authorization: Bearer YOUR_ACCESS_TOKEN_HERE",
        "AKIA" + "IOSFODNN7EXAMPLE",
    ],
)
def test_checksums_part_numbers_and_stand_ins_stay(text):
    assert mask(text) == text
