package schedule

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestDivide(t *testing.T) {
	slots, both := Portion{"a": 4, "b": 2}, []string{"a", "b"}
	request := func(job string, want int, change func(*SlotRequest)) SlotRequest {
		c := SlotRequest{Job: job, Want: want, Width: 1, Machines: both}
		change(&c)
		return c
	}
	plain := func(*SlotRequest) {}
	filling := func(c *SlotRequest) { c.Busy, c.Granted = Portion{"a": 3, "b": 2}, Portion{"a": 3, "b": 2} }
	for name, test := range map[string]struct {
		home     string
		requests []SlotRequest
		want     []Portion
	}{
		"equals take turns": {"", []SlotRequest{request("x", 9, plain), request("y", 9, plain)}, []Portion{{"a": 2, "b": 1}, {"a": 2, "b": 1}}},
		"a deadline goes before none, and a priority before that": {"", []SlotRequest{
			request("x", 9, plain),
			request("y", 9, func(c *SlotRequest) { c.Deadline = time.Unix(1, 0) }),
			request("z", 4, func(c *SlotRequest) { c.Priority = 1 }),
		}, []Portion{{}, {"b": 2}, {"a": 4}}},
		"the longest path goes first within a job": {"", []SlotRequest{
			request("x", 9, plain), request("x", 5, func(c *SlotRequest) { c.Path = 2 }),
		}, []Portion{{"b": 1}, {"a": 4, "b": 1}}},
		"an urgent job gets the free slot now, and the others as they end": {"", []SlotRequest{
			request("x", 9, filling), request("y", 9, func(c *SlotRequest) { c.Priority = 1 }),
		}, []Portion{{}, {"a": 1}}},
		"small work fills the gap that a wide task can't use": {"", []SlotRequest{
			request("wide", 1, func(c *SlotRequest) { c.Width = 4 }), request("x", 9, filling),
		}, []Portion{{}, {"a": 4, "b": 2}}},
		"until the wide task has been passed over enough": {"", []SlotRequest{
			request("wide", 1, func(c *SlotRequest) { c.Width, c.PassedOver = 4, MostPassedOver }), request("x", 9, filling),
		}, []Portion{{}, {"b": 2}}},
		"a group takes all or nothing": {"", []SlotRequest{
			request("big", 7, func(c *SlotRequest) { c.Together = true }), request("fits", 5, func(c *SlotRequest) { c.Together = true }), request("x", 9, plain),
		}, []Portion{{}, {"a": 4, "b": 1}, {"b": 1}}},
		"a job behind long tasks gets a slot at home": {"b", []SlotRequest{
			request("x", 6, func(c *SlotRequest) { c.Busy = slots }), request("y", 1, plain),
		}, []Portion{{"a": 3, "b": 2}, {"b": 1}}},
	} {
		if got := Divide(slots, test.home, test.requests); !reflect.DeepEqual(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

// Whatever is claimed, no slot is held twice, and wide tasks and groups get whole portions.
func TestDivideKeepsItsPromises(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		number := func(most int) int { return rapid.IntRange(0, most).Draw(t, "number") }
		slots := Portion{"a": number(6), "b": number(6), "c": number(2)}
		requests := make([]SlotRequest, 1+number(5))
		for range 4 {
			for i := range requests {
				held := requests[i].Granted
				requests[i] = SlotRequest{
					Job: fmt.Sprint(number(2)), Urgency: Urgency{Priority: number(1), Path: float64(number(2))},
					Want: number(8), Width: 1 + number(2), Together: number(4) == 0, Spare: number(1) == 0,
					PassedOver: MostPassedOver * number(1), Machines: []string{"a", "b", "c"}[number(2):], Granted: held,
				}
				if number(1) == 0 {
					requests[i].Busy = held
				}
			}
			held := Portion{}
			for i, portion := range Divide(slots, "", requests) {
				c, total := &requests[i], 0
				for machine := range slots {
					held[machine] += max(portion[machine], c.holds(machine))
					if total += portion[machine]; portion[machine]%c.Width != 0 || held[machine] > slots[machine] {
						t.Fatalf("request %d got %v, and %v of %v are held", i, portion, held, slots)
					}
				}
				if c.Together && total != 0 && total != c.Want*c.Width || !c.Spare && total > c.Want*c.Width {
					t.Fatalf("request %d got %v", i, portion)
				}
				c.Granted = portion
			}
		}
	})
}
