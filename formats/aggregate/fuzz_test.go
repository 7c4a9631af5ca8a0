package aggregate_test

import "testing"

// Pieces come from other machines. Whatever they hold, the order of their arrival changes nothing.
func FuzzText(f *testing.F) {
	rules := []string{
		`{rule: concatenate, header: 1, footer: {from: '^end', sum: 'end (\d+)'}}`,
		`{rule: concatenate, header: {while: '^#', varies: true}, footer: 2}`,
		`{rule: sorted, header: {until: '^\d'}, order: {field: 2, numeric: true, unique: true}}`,
		`{rule: sorted, order: {field: 1, separator: ',', reverse: true}}`,
		`{rule: reduce, reduce: [sum, min, max]}`,
	}
	for i := range rules {
		f.Add(uint8(i), "# a\r\n1 2.5 -3\nend 4\n", "# a\r\n5 6e2 7\nend 8")
	}
	f.Fuzz(func(t *testing.T, which uint8, a, b string) {
		rule := rules[int(which)%len(rules)]
		want, errWant := merge(t, rule, []string{a, b}, []int{0, 1})
		if got, err := merge(t, rule, []string{a, b}, []int{1, 0}); got != want || (err == nil) != (errWant == nil) {
			t.Errorf("in order they give %q, %v, and else %q, %v", want, errWant, got, err)
		}
	})
}
