"""The choice of columns, as the command shows it."""

from pathlib import Path


def test_ignore_takes_columns_out_of_the_default_choice(run, customers):
    done = run("cluster in.csv -k 3 --ignore Age")
    assert done.status == 0
    assert "age (ignored)" in done.err
    assert done.column("cluster") == run("cluster in.csv -k 3 --columns spend").column("cluster")
    assert run("cluster in.csv --ignore age,spend").refused("no numeric column", "ignored")
    assert run("cluster in.csv --ignore height").refused("no column 'height'")


def test_a_model_fitted_on_true_and_false_predicts(run):
    Path("in.csv").write_text("x,member\n1,True\n2,True\n8,False\n9,False\n")
    fitted = run("cluster in.csv -k 2 --columns x,member --save-model model.npz")
    assert run("predict model.npz in.csv").column("cluster") == fitted.column("cluster") != []
