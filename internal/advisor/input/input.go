// Package input reads the files that the advisor reviews.
package input

import (
	"io"

	"github.com/sibyldb/sibyl/internal/advisor/evidence"
	"github.com/sibyldb/sibyl/internal/script"
)

// Inputs is all that has been read for one review.
type Inputs struct {
	// Scripts are the CQL files, in the order in which they apply.
	Scripts []script.File
	// NodeSchemas holds each node's schema, where bundles have several. Scripts holds one of them.
	NodeSchemas map[string]script.File
	Evidence    evidence.Evidence
	// Problems name the members of bundles that could not be used, and why.
	Problems []string
}

// Read adds files and folders to what is there. The path "-" is stdin.
func Read(paths []string, stdin io.Reader, into *Inputs) error {
	for _, path := range paths {
		if path != "-" {
			files, err := script.Load([]string{path})
			if err != nil {
				return err
			}
			into.Scripts = append(into.Scripts, files...)
			continue
		}
		text, err := io.ReadAll(script.Decode(stdin))
		if err != nil {
			return err
		}
		file, err := script.New("stdin", text)
		if err != nil {
			return err
		}
		into.Scripts = append(into.Scripts, file)
	}
	return nil
}
