package plan_test

import "testing"

func TestOnlyWholeImagesAreSalvaged(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs the apps")
	}
	d := newFixture(t)
	for _, file := range shippedApp(t, "pdftoppm").Examples[0].Files {
		d.write("book.pdf", file.Value)
	}
	d.write("ball.pov", "sphere { 3 * z, 1 pigment { rgb clock } }")
	for _, name := range []string{"a.pgm", "b.pgm", "c.pgm"} {
		d.write(name, "P2\n2 1\n255\n0 80\n")
	}
	for _, command := range []string{
		"pdftoppm -png book.pdf p", "pdftoppm -jpeg -r 900 book.pdf p", "pdftoppm book.pdf p", "pdftoppm -gray book.pdf p",
		"povray ball.pov +W8 +H8 +KFF3 -D", "mogrify -format png a.pgm b.pgm c.pgm",
	} {
		d.checkSalvagedFiles(command)
	}
}
