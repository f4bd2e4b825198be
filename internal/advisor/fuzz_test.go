package advisor_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sibyldb/sibyl/internal/advisor"
	"github.com/sibyldb/sibyl/internal/advisor/report"
	"github.com/sibyldb/sibyl/internal/advisor/rules"
)

// FuzzReview checks that whatever the readers take can be judged, and shown in every format.
func FuzzReview(f *testing.F) {
	for _, pattern := range []string{"input/testdata/cases/*", "design/testdata/*"} {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			text, _ := os.ReadFile(path)
			for piece := range strings.SplitSeq(string(text), "\n----\n") {
				// A case's input follows the line that names its file, or its command.
				if at := max(strings.LastIndex(piece, "\n== "), strings.LastIndex(piece, "\nbuild")); at >= 0 {
					_, input, _ := strings.Cut(piece[at+1:], "\n")
					f.Add([]byte(input), len(input)%2 == 0)
				}
			}
		}
	}
	f.Fuzz(func(t *testing.T, data []byte, redact bool) {
		request := advisor.Request{Inputs: []string{"-"}, Stdin: bytes.NewReader(data), Redact: redact}
		result, err := advisor.Review(t.Context(), request, rules.Settings{})
		if err != nil {
			return
		}
		err = errors.Join(
			report.Text(io.Discard, result, report.TextOptions{}), report.JSON(io.Discard, result),
			report.SARIF(io.Discard, result, "test"), report.HTML(io.Discard, result, "test"),
		)
		if err != nil {
			t.Fatal(err)
		}
	})
}
