import pytest

from stumpwise.vision.annotations import read_boxes

ROWS = [("a.png", 1, 2, 30, 40), ("more/é.png", 5.5, 6, 7, 8), ("a.png", -3, 0, 10, 10)]
PLAIN = "file,x,y,w,h\n" + "".join(",".join(map(str, row)) + "\n" for row in ROWS)
CORNERS = "filename,width,height,class,xmin,ymin,xmax,ymax\n" + "".join(
    f"{name},640,480,cat,{x},{y},{x + w},{y + h}\n" for name, x, y, w, h in ROWS
)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "more").mkdir()
    for name in ("a.png", "more/é.png"):
        (tmp_path / name).touch()
    return tmp_path.resolve()


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (PLAIN, "utf-8"),
        (CORNERS, "utf-8"),
        (PLAIN.replace(",", ";").replace("5.5", "5,5").replace("/", "\\"), "utf-8-sig"),
        (PLAIN.replace(",", "\t"), "utf-16"),
        (PLAIN.replace("file,x,y,w,h", "Image,X,Y,Width,Height").replace(",", ", "), "utf-8"),
        (PLAIN + "\nempty.png,,,,\n", "utf-8"),
    ],
)
def test_tables_as_people_save_them(folder, text, encoding):
    (folder / "boxes.csv").write_text(text, encoding)
    assert {file: own.tolist() for file, own in read_boxes(folder / "boxes.csv").items()} == {
        folder / "a.png": [[1, 2, 30, 40], [-3, 0, 10, 10]],
        folder / "more/é.png": [[5.5, 6, 7, 8]],
    }


def test_a_name_from_another_machine_finds_its_image_among_those_given(folder):
    (folder / "boxes.csv").write_text(PLAIN.replace("more/", "C:\\photos\\"), "utf-8")
    image = folder / "more/é.png"
    assert list(read_boxes(folder / "boxes.csv", [image])) == [image]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("file,x,y,w,h\n", "", "needs a header"),
        (",w,", ",size,", "has file, x, y, size, h"),
        ("7,8", "7,", "line 3: a box needs four numbers"),
        ("7,8", "7,-8", "line 3: .* above 0"),
        ("7,8", "0.2,0.3", "line 3: .* pixels"),
        ("7,8", "7,tall", "line 3, column 'h'"),
        ("more/", "less/", "line 3: no one image is called 'less/é.png'"),
    ],
)
def test_a_faulty_table_is_refused_with_its_line(folder, old, new, cause):
    (folder / "boxes.csv").write_text(PLAIN.replace(old, new), "utf-8")
    with pytest.raises(ValueError, match=f"boxes.csv: .*{cause}"):
        read_boxes(folder / "boxes.csv")
