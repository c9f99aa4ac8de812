"""The shared table options, and the default number of threads."""

import pytest

from gensim_lexicon import Lexicon
from gensim_lexicon.cli import main, options


def test_error_shows_the_option_that_assigns_roles(tmp_path, capsys):
    (source := tmp_path / "t.csv").write_text("Nr;Begriff;Auch\n1;Gicht;Podagra\n")
    arguments = ["lexicon", "convert", str(source), "-o", str(tmp_path / "out.npz")]
    with pytest.raises(SystemExit):
        main(arguments)
    assert "--lexicon-column id=COLUMN --lexicon-column name=COLUMN" in capsys.readouterr().err
    main([*arguments, *(f"--lexicon-column={role}" for role in ["id=Nr", "name=2", "synonyms=Auch"])])
    assert list(Lexicon.read(tmp_path / "out.npz").concepts["1"].names) == ["Gicht", "Podagra"]


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, [1.5]),
        ("0::/pod/job", {"pod/cpu.max": "200000 100000", "pod/job/cpu.max": "max 100000"}, [2]),
        (
            "4:cpu,cpuacct:/host/a",
            {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"},
            [0.5],
        ),
        ("4:cpu:/\n3:cpuset:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, []),
    ],
)
def test_cpu_quota_is_read_from_the_control_group(tmp_path, membership, files, expected):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert list(options.iter_cpu_quotas(tmp_path)) == expected


def test_thread_count_follows_the_quota(monkeypatch):
    monkeypatch.setattr(options, "iter_cpu_quotas", lambda: [0.5])
    assert options.count_usable_cpus() == 1
