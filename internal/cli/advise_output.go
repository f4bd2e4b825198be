package cli

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sibyldb/sibyl/internal/advisor/printable"
)

// write sends what render writes to -o or standard output. A file is touched only once render has succeeded.
func (r *reviewFlags) write(command *cobra.Command, render func(io.Writer) error) error {
	if r.output == "" || r.output == "-" {
		return render(command.OutOrStdout())
	}
	var buffer bytes.Buffer
	if err := render(&buffer); err != nil {
		return err
	}
	return os.WriteFile(r.output, buffer.Bytes(), 0o666)
}

// checkOutput refuses an output file that is an input under any name, or is inside a folder that is one.
func checkOutput(output string, inputs []string, stdin io.Reader) error {
	target, err := os.Stat(output)
	if err != nil || !target.Mode().IsRegular() {
		return nil
	}
	found := false
	if file, ok := stdin.(*os.File); ok {
		info, err := file.Stat()
		found = err == nil && os.SameFile(info, target)
	}
	for _, input := range inputs {
		// An input that cannot be walked is reported when it is read.
		root, err := filepath.EvalSymlinks(input)
		if input == "" || err != nil {
			continue
		}
		_ = filepath.WalkDir(root, func(path string, _ fs.DirEntry, _ error) error {
			info, err := os.Stat(path)
			found = found || err == nil && os.SameFile(info, target) && (path == root || !isReportName(output))
			return nil
		})
	}
	if found {
		return fmt.Errorf("-o %s would overwrite an input; choose another name", output)
	}
	return nil
}

// isReportName reports whether a file in an input folder can only be an earlier report.
func isReportName(path string) bool {
	format := formatOf(path)
	return format == "html" || format == "sarif" || strings.EqualFold(filepath.Ext(path), ".svg")
}

func printText(w io.Writer, text string) error {
	_, err := fmt.Fprintln(w, printable.Lines(strings.TrimRight(text, "\n")))
	return err
}

// progressBar shows how much of a live cluster has been read, on a terminal's current line.
type progressBar struct {
	terminal io.Writer
}

func (p progressBar) show(done, total int) {
	const cells = 30
	if done >= total {
		p.clear()
		return
	}
	filled := cells * done / total
	fmt.Fprintf(p.terminal, "\rSampling [%s%s] %d%%\x1b[K", strings.Repeat("#", filled), strings.Repeat(".", cells-filled), 100*done/total)
}

func (p progressBar) clear() { fmt.Fprint(p.terminal, "\r\x1b[K") }
