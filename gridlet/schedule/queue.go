package schedule

import "container/heap"

// queueItem is a member of one priorityQueue.
type queueItem[T any] interface {
	before(T) bool
	// heapIndex holds its position plus one, or 0 while it is not in the priority queue.
	heapIndex() *int
}

// priorityQueue is a heap whose members can move or leave in logarithmic time.
type priorityQueue[T queueItem[T]] []T

// put adds x, or moves it to where it now belongs.
func (r *priorityQueue[T]) put(x T) {
	if at := *x.heapIndex(); at > 0 {
		heap.Fix(r, at-1)
	} else {
		heap.Push(r, x)
	}
}

func (r *priorityQueue[T]) drop(x T) {
	if at := *x.heapIndex(); at > 0 {
		heap.Remove(r, at-1)
	}
}

func (r *priorityQueue[T]) Len() int           { return len(*r) }
func (r *priorityQueue[T]) Less(i, j int) bool { return (*r)[i].before((*r)[j]) }

func (r *priorityQueue[T]) Swap(i, j int) {
	q := *r
	q[i], q[j] = q[j], q[i]
	*q[i].heapIndex(), *q[j].heapIndex() = i+1, j+1
}

func (r *priorityQueue[T]) Push(x any) {
	*r = append(*r, x.(T))
	*x.(T).heapIndex() = len(*r)
}

func (r *priorityQueue[T]) Pop() any {
	last := (*r)[len(*r)-1]
	clear((*r)[len(*r)-1:])
	*r = (*r)[:len(*r)-1]
	*last.heapIndex() = 0
	return last
}
