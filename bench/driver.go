package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"time"
)

// The other drivers write the same rows as gocql does, but with a payload of their own.
var driverWorkloads = []workload{
	{name: "python-insert", driver: "bench/drivers/python", table: driverItems, count: oneIn(1), verify: readDriverItem},
	{name: "python-read", driver: "bench/drivers/python", table: items, use: reads, count: oneIn(1)},
	{name: "java-insert", driver: "bench/drivers/java", table: driverItems, count: oneIn(1), verify: readDriverItem},
	{name: "java-read", driver: "bench/drivers/java", table: items, use: reads, count: oneIn(1)},
}

var driverItems = &table{name: "driver_items", columns: itemColumns}

func readDriverItem(c *client, i int) error {
	var version int
	err := c.session.Query("SELECT version, payload FROM driver_items WHERE id = ?", int64(i)).ScanContext(c.ctx, &version, &c.received)
	if err == nil && (version != i+1 || len(c.received) != payloadSize) {
		return fmt.Errorf("item %d is not as it was written", i)
	}
	return err
}

// driverProgram sends a workload's requests through another language's driver. Its arguments are
//
//	insert|read HOST PORT KEYSPACE.TABLE ROWS
//
// It prints "ready" once it is connected. For each line "FIRST COUNT CONCURRENCY MILLISECONDS" that it
// reads, it runs that plan and prints the number of operations. It ends at a wrong answer.
type driverProgram struct {
	process *exec.Cmd
	plans   io.WriteCloser
	answers *bufio.Reader
}

func (r *runner) startDriver(ctx context.Context, w workload) (*driverProgram, error) {
	action := "insert"
	if w.use == reads {
		action = "read"
	}
	process := exec.CommandContext(ctx, w.driver, action, r.target.hosts[0], strconv.Itoa(r.target.port), r.keyspace+"."+w.table.name, strconv.Itoa(r.rows))
	process.Stderr = r.progress
	plans, err := process.StdinPipe()
	if err != nil {
		return nil, err
	}
	answers, err := process.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := process.Start(); err != nil {
		return nil, fmt.Errorf("%w; run bench from the top of the source tree", err)
	}
	d := &driverProgram{process: process, plans: plans, answers: bufio.NewReader(answers)}
	if line, _ := d.answers.ReadString('\n'); line != "ready\n" {
		d.stop()
		return nil, fmt.Errorf("%s printed %q in place of ready", w.driver, line)
	}
	return d, nil
}

func (d *driverProgram) send(p plan) (done round, err error) {
	began := time.Now()
	if _, err = fmt.Fprintln(d.plans, p.first, p.count, p.concurrency, p.limit.Milliseconds()); err == nil {
		_, err = fmt.Fscanln(d.answers, &done.operations)
	}
	if done.elapsed = time.Since(began); err != nil {
		return done, fmt.Errorf("%s failed: %w", d.process.Path, err)
	}
	return done, nil
}

func (d *driverProgram) stop() {
	_ = d.process.Process.Kill()
	_ = d.process.Wait()
}
