package schedule

import "container/heap"

// ranked is a member of one ranking.
type ranked[T any] interface {
	before(T) bool
	// place holds its position plus one, or 0 while it is not in the ranking.
	place() *int
}

// ranking is a priority queue whose members can move or leave in logarithmic time.
type ranking[T ranked[T]] []T

// put adds x, or moves it to where it now belongs.
func (r *ranking[T]) put(x T) {
	if at := *x.place(); at > 0 {
		heap.Fix(r, at-1)
	} else {
		heap.Push(r, x)
	}
}

func (r *ranking[T]) drop(x T) {
	if at := *x.place(); at > 0 {
		heap.Remove(r, at-1)
	}
}

func (r *ranking[T]) Len() int           { return len(*r) }
func (r *ranking[T]) Less(i, j int) bool { return (*r)[i].before((*r)[j]) }

func (r *ranking[T]) Swap(i, j int) {
	q := *r
	q[i], q[j] = q[j], q[i]
	*q[i].place(), *q[j].place() = i+1, j+1
}

func (r *ranking[T]) Push(x any) {
	*r = append(*r, x.(T))
	*x.(T).place() = len(*r)
}

func (r *ranking[T]) Pop() any {
	last := (*r)[len(*r)-1]
	clear((*r)[len(*r)-1:])
	*r = (*r)[:len(*r)-1]
	*last.place() = 0
	return last
}
