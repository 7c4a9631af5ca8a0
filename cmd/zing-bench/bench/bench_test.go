package bench

import (
	"encoding/xml"
	"math"
	"strings"
	"testing"
)

func TestLimitCountsOnlyTheCapacityPresent(t *testing.T) {
	absences := []absence{{10, 15, 1}, {20, 25, 0.5}}
	for work, want := range map[float64]float64{10: 5, 22: 12, 38: 22, 52.5: 30} {
		if got := timeFor(work, 2, absences); math.Abs(got-want) > 1e-9 {
			t.Errorf("%v s of work takes %v, want %v", work, got, want)
		}
	}
}

func TestTableAndChartShowMisses(t *testing.T) {
	figures := []figure{
		{work: "a < b", value: 89.94, target: 90, unit: "%"},
		{work: "memory", value: 120, target: 300, unit: " MB", atMost: true},
		{work: "aside", value: 1600, unit: "×"},
	}
	for i, want := range []string{"| 89.9% | 90%: **missed** |", "| 120 MB | at most 300 MB: met |", "| 1600× |  |"} {
		if row := figures[i].tableRow(); !strings.HasSuffix(row, want+"\n") {
			t.Errorf("row %q", row)
		}
	}
	var chart struct {
		Bars []struct {
			Width string `xml:"width,attr"`
		} `xml:"rect"`
	}
	if err := xml.Unmarshal([]byte(drawChart(figures)), &chart); err != nil || len(chart.Bars) != 3 || chart.Bars[2].Width != "330" {
		t.Errorf("%v: %+v", err, chart)
	}
}

func TestEachFigureIsTheMedianOfRunsWithTheirOwnLimits(t *testing.T) {
	values := [][2]float64{{1, 5}, {3, 6}, {2, 4}}
	figures, err := median(func(s *session) ([]figure, error) {
		if len(s.limits) > 0 {
			t.Error("a limit was kept")
		}
		run := values[0]
		s.limits["row"], values = 1, values[1:]
		return []figure{{value: run[0]}, {value: run[1]}}, nil
	})(&session{runs: 3, limits: map[string]float64{}})
	if err != nil || figures[0].value != 2 || figures[1].value != 5 {
		t.Errorf("%v: %+v", err, figures)
	}
}

func TestUnknownRowIsRefused(t *testing.T) {
	if _, err := choose([]string{"commands", "nonesuch"}); err == nil || !strings.Contains(err.Error(), "nonesuch") {
		t.Error(err)
	}
}
