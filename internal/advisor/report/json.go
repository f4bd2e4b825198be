package report

import (
	"encoding/json"
	"io"

	"github.com/sibyldb/sibyl/internal/advisor/evidence"
	"github.com/sibyldb/sibyl/internal/advisor/rules"
)

// Users script against these names. No list is ever null.
type jsonReport struct {
	Summary    jsonSummary         `json:"summary"`
	Engine     evidence.Engine     `json:"engine"`
	Levels     levelCounts         `json:"levels"`
	Silenced   int                 `json:"silenced"`
	Findings   []jsonFinding       `json:"findings"`
	Rules      map[string]jsonRule `json:"rules"`
	Queries    []jsonQuery         `json:"queries"`
	Estimates  []jsonEstimate      `json:"estimates"`
	NotChecked []jsonUnchecked     `json:"not_checked"`
	Problems   []string            `json:"problems"`
}

type jsonSummary struct {
	Keyspaces int `json:"keyspaces"`
	Tables    int `json:"tables"`
	Types     int `json:"types"`
	Indexes   int `json:"indexes"`
	Views     int `json:"views"`
}

type jsonFinding struct {
	Rule    string `json:"rule"`
	Level   string `json:"level"`
	Object  string `json:"object"`
	File    string `json:"file"`
	Line    int    `json:"line"`
	Column  int    `json:"column,omitempty"`
	Message string `json:"message"`
	Remedy  string `json:"remedy"`
	Fix     string `json:"fix"`
}

type jsonRule struct {
	Summary string `json:"summary"`
	Why     string `json:"why"`
}

type jsonQuery struct {
	File       string `json:"file"`
	Line       int    `json:"line"`
	Statement  string `json:"statement"`
	Table      string `json:"table"`
	Partitions string `json:"partitions"`
}

type jsonEstimate struct {
	Table  string `json:"table"`
	Rows   int64  `json:"rows"`
	Cells  int64  `json:"cells"`
	Bytes  int64  `json:"bytes"`
	Advice string `json:"advice"`
}

type jsonUnchecked struct {
	Rule    string `json:"rule"`
	Command string `json:"command"`
}

// JSON writes the whole review as one object.
func JSON(w io.Writer, result *rules.Result) error {
	files := locator{}
	out := jsonReport{
		Summary:    jsonSummary(result.Design.Summary()),
		Engine:     engine(result),
		Levels:     countLevels(result.Findings),
		Silenced:   result.Silenced,
		Findings:   make([]jsonFinding, len(result.Findings)),
		Rules:      map[string]jsonRule{},
		Queries:    make([]jsonQuery, len(result.Routes)),
		Estimates:  make([]jsonEstimate, len(result.Estimates)),
		NotChecked: make([]jsonUnchecked, len(result.Unchecked)),
		Problems:   append([]string{}, result.Problems...),
	}
	for i, f := range result.Findings {
		var start position
		if f.Source.File != nil {
			start, _ = files.locate(f.Source)
		}
		out.Findings[i] = jsonFinding{f.Rule.Name, f.Level.String(), f.Object, f.File, f.Line, start.column, f.Message, f.Remedy, f.Fix}
		out.Rules[f.Rule.Name] = jsonRule{f.Rule.Summary, f.Rule.Why}
	}
	for i, route := range result.Routes {
		source := route.Query.Source
		start, _ := files.locate(source)
		out.Queries[i] = jsonQuery{source.File.Name, start.line, statement(source), route.Table, route.Partitions}
	}
	for i, estimate := range result.Estimates {
		out.Estimates[i] = jsonEstimate(estimate)
	}
	for i, unchecked := range result.Unchecked {
		out.NotChecked[i] = jsonUnchecked{unchecked.Rule.Name, unchecked.Command}
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(out)
}
