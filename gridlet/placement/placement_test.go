package placement

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestUnmetClauses(t *testing.T) {
	advert := &Advert{Name: "attic", OS: "linux", Cores: 8, Slots: 4, Memory: 8e9, Speed: 0.9, Version: "10.2", Tags: []string{"gpu"}}
	for condition, want := range map[string][]string{
		`os == "linux" and memory >= 8*GB && "gpu" in tags and major > 9`:  nil,
		`cores > 8 and speed > 0.5 and always_on`:                          {"cores > 8", "always_on"},
		`(always_on or slots == 4) and not (name == "attic" or cores < 1)`: {`not (name == "attic" or cores < 1)`},
		`version startsWith "10." and any(tags, # matches "^g")`:           nil,
	} {
		matcher, err := New([]string{condition})
		if err != nil {
			t.Fatal(err)
		}
		if got := matcher.Unmet(nil, advert); !slices.Equal(got, want) {
			t.Errorf("%s: unmet are %q, want %q", condition, got, want)
		}
	}
	if got, want := Explain([][]string{{"a", "b"}, nil, {"b"}}), "`a` excluded 1 of 3, `b` excluded 2 of 3"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestFaultyConditions(t *testing.T) {
	for condition, want := range map[string]string{
		"always_on and corse > 1": `did you mean "cores"`,
		"os == linux":             "text needs quotes",
		"cores":                   "true or false",
		"cores >":                 "unexpected",
		"":                        "unexpected",
	} {
		if err := (Needs{Require: []string{condition}}).Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", condition, err, want)
		}
	}
}

func TestDeadlines(t *testing.T) {
	now := time.Date(2030, 5, 1, 12, 0, 0, 0, time.UTC)
	for text, want := range map[string]time.Duration{
		"90": 90 * time.Second, " 1H 30m": 90 * time.Minute, "17:30": 330 * time.Minute, "9:00": 21 * time.Hour, "5 PM": 5 * time.Hour,
		"2030-05-02 12:00": 24 * time.Hour, "2030-05-01T15:00:00+02:00": time.Hour,
		"-5m": 0, "2020-01-01 00:00": 0, "soon": 0,
	} {
		if at, err := ParseDeadline(text, now); (err != nil) != (want == 0) || err == nil && at.Sub(now) != want {
			t.Errorf("%q: got %v, %v", text, at, err)
		}
	}
}

// BenchmarkMatch reads one requirement and judges 10,000 adverts by each of its clauses. The aim is under 10 ms.
func BenchmarkMatch(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 1))
	adverts := make([]Advert, 10_000)
	for i := range adverts {
		adverts[i] = Advert{OS: "linux", Cores: 1 << random.IntN(6), Memory: random.Int64N(64e9), Tags: []string{"office", fmt.Sprint("rack", random.IntN(4))}}
	}
	for b.Loop() {
		matcher, err := New([]string{`cores >= 4 and memory >= 8*GB and "rack1" in tags`})
		if err != nil {
			b.Fatal(err)
		}
		var unmet []string
		matched := 0
		for i := range adverts {
			if unmet = matcher.Unmet(unmet[:0], &adverts[i]); len(unmet) == 0 {
				matched++
			}
		}
		if matched < 1000 || matched > 2000 {
			b.Fatalf("%d matched", matched)
		}
	}
}
