package server

// line holds requests of one connection that wait to run. The pool's lock guards it.
type line struct {
	conn  *conn
	tasks queue
	// listed is set while the line is in its turns, where next follows it.
	listed bool
	next   *line
}

// turns serves lines in rotation, so that a connection with one request does not wait for another's thousands.
type turns struct{ head, tail *line }

// add lists l if it has requests.
func (q *turns) add(l *line) {
	if l.listed || l.tasks.isEmpty() {
		return
	}
	if l.listed = true; q.head == nil {
		q.head = l
	} else {
		q.tail.next = l
	}
	q.tail = l
}

// next returns the request whose turn it is, or nil. It drops the lines of
// connections that may run no more, which are added again when a task of theirs ends.
func (q *turns) next(maxRunning int) *task {
	for l := q.head; l != nil; l = q.head {
		if q.head, l.next, l.listed = l.next, nil, false; q.head == nil {
			q.tail = nil
		}
		if !l.tasks.isEmpty() && l.conn.running < maxRunning && !l.conn.isBehind() {
			t := l.tasks.pop()
			q.add(l)
			return t
		}
	}
	return nil
}

// admission is the part of the pool that decides which requests run. The pool's lock guards it.
type admission struct {
	maxRunning, running, waiting int
	// A heavy request has been found to need memory for its result, and is given that as it is admitted.
	light, heavy turns
	results      *budget
	watch        *watch
}

// offer has a burst of count requests run as soon as there is room.
func (p *pool) offer(c *conn, burst *queue, count int) {
	p.mu.Lock()
	p.waiting += count
	c.light.tasks.take(burst)
	p.admit(c)
	p.unlockAndSummon()
}

// admit moves requests to the queue while there is room, after a change to c.
func (p *pool) admit(c *conn) {
	if p.waiting == 0 {
		return
	}
	p.light.add(&c.light)
	p.heavy.add(&c.heavy)
	for p.running < p.maxRunning {
		var t *task
		if p.heavy.head != nil && !p.results.isSpent() {
			t = p.heavy.next(p.maxRunning / 2)
		}
		if t != nil {
			p.results.held.Add(int64(t.resultSize))
		} else if t = p.light.next(p.maxRunning / 2); t == nil {
			break
		}
		p.waiting--
		p.running++
		t.conn.running++
		p.queue.push(t)
	}
	if p.waiting > 0 {
		p.watch.notice()
	}
}

// leave ends the turn of one of c's requests. If that is putOff, it goes back to the head of its line.
func (p *pool) leave(c *conn, putOff *task) {
	p.running--
	c.running--
	if putOff == nil {
		return
	}
	p.waiting++
	if putOff.resultSize > 0 {
		c.heavy.tasks.pushFront(putOff)
	} else {
		c.light.tasks.pushFront(putOff)
	}
}

// withdrawOverdue takes the requests that have waited too long. It also reports whether
// any of the rest is kept from running only by the memory that other results hold.
func (p *pool) withdrawOverdue(conns []*conn) (overdue queue, lacksResultRoom bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.waiting == 0 {
		return overdue, false
	}
	for _, c := range conns {
		since := c.overdueSince()
		p.waiting -= c.light.withdraw(since, &overdue) + c.heavy.withdraw(since, &overdue)
		lacksResultRoom = lacksResultRoom || !c.heavy.tasks.isEmpty() && !c.isBehind()
	}
	return overdue, lacksResultRoom && p.results.isSpent()
}

// withdraw moves the requests that have waited since a tick, or longer, and returns their number.
func (l *line) withdraw(since int64, to *queue) (count int) {
	var kept queue
	for t := l.tasks.pop(); t != nil; t = l.tasks.pop() {
		if t.since > since {
			kept.push(t)
		} else {
			to.push(t)
			count++
		}
	}
	l.tasks = kept
	return count
}
