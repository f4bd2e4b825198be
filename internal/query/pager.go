package query

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/sibyldb/sibyl/internal/cql"
	"github.com/sibyldb/sibyl/internal/mutation"
	"github.com/sibyldb/sibyl/internal/query/expr"
	"github.com/sibyldb/sibyl/internal/query/plan"
)

// maxPageBytes ends a page early, so that a page of large rows still fits a frame.
const maxPageBytes = 64 << 20

// pager is the coordinator.Sink of a SELECT. It filters, groups and limits live rows, and fills one page.
type pager struct {
	*execution
	plan                       *plan.Select
	partitionFilter, rowFilter plan.Filter
	limit, perPartitionLimit   int
	// returned counts result rows over all pages, and inPartition those from the present partition.
	returned, inPartition int

	key mutation.Key
	// started is set once the present partition has given a row, on this page or an earlier one.
	started bool

	group *expr.Group
	// groupKey tells the open group from the next in its partition.
	groupKey, nextGroupKey []byte
	groupIsOpen            bool
	merger                 merger

	keyValues, row [][]byte
}

func (p *pager) start(x *execution, s *plan.Select) (err error) {
	p.execution, p.plan = x, s
	if p.partitionFilter, p.rowFilter, err = s.Where.Filter(&x.env); err != nil {
		return err
	}
	if p.limit, p.perPartitionLimit, err = s.Limits(&x.env); err != nil {
		return err
	}
	if s.Grouping != nil {
		p.group = s.Selection.NewGroup()
	}
	if len(s.MergeBy) > 0 {
		// Any partition may hold all the first rows, so the limit waits for the merge.
		p.merger = merger{limit: p.limit, columns: s.MergeBy, reversed: s.Reversed}
		p.limit, p.perPartitionLimit = plan.NoLimit, min(p.perPartitionLimit, p.limit)
	}
	if len(x.options.PagingState) > 0 {
		return p.resume(x.options.PagingState)
	}
	return nil
}

// wanted returns about how many rows will fill the page.
func (p *pager) wanted() int {
	switch {
	case p.group != nil:
		return plan.NoLimit
	case p.options.PageSize > 0:
		return min(p.limit-p.returned, p.options.PageSize)
	}
	return p.limit - p.returned
}

func (p *pager) resume(encoded []byte) error {
	state, err := decodePagingState(encoded)
	if err != nil {
		return err
	}
	p.returned, p.inPartition, p.read.Resume = state.returned, state.inPartition, &state.Position
	if p.returned >= p.limit {
		p.read.Slices = nil
	}
	if p.read.Keys != nil {
		i := slices.IndexFunc(p.read.Keys, p.read.Resumes)
		if i < 0 {
			return cql.Invalidf("The paging state belongs to a query of other partitions")
		}
		p.read.Keys = p.read.Keys[i:]
	}
	return nil
}

func (p *pager) Begin(key mutation.Key, static *mutation.Row) error {
	p.key, p.keyValues = key, p.plan.Table.AppendKeyValues(p.keyValues[:0], key)
	p.env.Row = expr.Row{PartitionKey: p.keyValues, Static: static}
	if p.started = p.read.Resumes(key); !p.started {
		p.inPartition = 0
	}
	if ok, err := p.partitionFilter.Matches(&p.env.Row); err != nil {
		return err
	} else if !ok || p.inPartition >= p.perPartitionLimit {
		return mutation.ErrSkipPartition
	}
	if p.plan.Distinct && static != nil && !p.started {
		return p.takeWholePartition()
	}
	return nil
}

func (p *pager) Row(row *mutation.Row) error {
	if p.env.Row.Regular = row; p.plan.Distinct {
		return p.takeWholePartition()
	}
	if ok, err := p.rowFilter.Matches(&p.env.Row); !ok {
		return err
	}
	p.started = true
	if p.group != nil {
		return p.addToGroup(row)
	}
	if err := p.emitRow(); err != nil {
		return err
	}
	return p.proceed(row.Key, false)
}

func (p *pager) End() error {
	p.env.Row.Regular = nil
	if !p.started && p.env.Row.Static != nil && p.plan.ShowsLoneStatic {
		return p.takeWholePartition()
	}
	if p.groupIsOpen {
		return p.leavePartition(p.emitGroup())
	}
	return nil
}

// takeWholePartition makes one row of the partition's key and static cells, and leaves the partition.
func (p *pager) takeWholePartition() error {
	if p.group == nil {
		return p.leavePartition(p.emitRow())
	}
	if err := p.group.Add(&p.env); err != nil {
		return err
	}
	if p.plan.Grouping.Everything {
		return mutation.ErrSkipPartition
	}
	p.merger.place(&p.env.Row)
	return p.leavePartition(p.emitGroup())
}

func (p *pager) addToGroup(row *mutation.Row) (err error) {
	if p.plan.Grouping.Everything {
		return p.group.Add(&p.env)
	}
	if p.nextGroupKey, err = p.plan.Grouping.AppendKey(p.nextGroupKey[:0], &p.env); err != nil {
		return err
	}
	if p.groupIsOpen && !bytes.Equal(p.groupKey, p.nextGroupKey) {
		if err := p.emitGroup(); err != nil {
			return err
		}
		if err := p.proceed(row.Key, true); err != nil {
			return err
		}
	}
	if !p.groupIsOpen {
		p.groupIsOpen, p.groupKey, p.nextGroupKey = true, p.nextGroupKey, p.groupKey
		p.merger.place(&p.env.Row)
	}
	return p.group.Add(&p.env)
}

func (p *pager) emitRow() (err error) {
	if p.row, err = p.plan.Selection.Eval(&p.env, p.row[:0]); err != nil {
		return err
	}
	p.merger.place(&p.env.Row)
	return p.emit()
}

func (p *pager) emitGroup() (err error) {
	p.groupIsOpen = false
	if p.row, err = p.group.Finish(&p.env, p.row[:0]); err != nil {
		return err
	}
	return p.emit()
}

func (p *pager) emit() error {
	p.returned++
	p.inPartition++
	start := len(p.result.Data)
	err := p.result.addRow(p.row)
	p.merger.add(start, len(p.result.Data))
	return err
}

func (p *pager) isPageFull() bool {
	return p.options.PageSize > 0 && (p.result.RowCount >= p.options.PageSize || len(p.result.Data) >= cmp.Or(p.options.PageBytes, maxPageBytes))
}

// proceed says how the read goes on after a result row. A next page would begin after the row with this key, or at it.
func (p *pager) proceed(key []byte, at bool) error {
	if p.returned >= p.limit || p.inPartition >= p.perPartitionLimit {
		return p.leavePartition(nil)
	}
	if !p.isPageFull() {
		return nil
	}
	row, rest := mutation.Point(key), mutation.AllRows
	switch {
	case p.read.Reversed && at:
		rest.End = row.End
	case p.read.Reversed:
		rest.End = row.Start
	case at:
		rest.Start = row.Start
	default:
		rest.Start = row.End
	}
	return p.endPage(rest)
}

// leavePartition is proceed for a partition that has nothing more to give. It passes on the error of making the last row.
func (p *pager) leavePartition(err error) error {
	switch {
	case err != nil:
		return err
	case p.returned >= p.limit:
		return mutation.ErrStop
	case p.isPageFull():
		return p.endPage(mutation.Slice{})
	}
	return mutation.ErrSkipPartition
}

func (p *pager) endPage(rest mutation.Slice) error {
	state := pagingState{Position: mutation.Position{Key: p.key, Rest: rest}, returned: p.returned, inPartition: p.inPartition}
	p.result.PagingState = state.append(p.result.PagingState)
	return mutation.ErrStop
}

// finish completes the page after the read.
func (p *pager) finish() error {
	if p.group != nil && p.plan.Grouping.Everything {
		p.env.Row = expr.Row{}
		return p.emitGroup()
	}
	p.merger.sort(p.result)
	return nil
}
