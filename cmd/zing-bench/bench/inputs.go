package bench

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
)

// textBlock is longer than any compressor here looks back, so repeating it gives nothing away.
const textBlock = 48 << 20

func letters(random *rand.Rand, alphabet string, count int) []byte {
	word := make([]byte, count)
	for i := range word {
		word[i] = alphabet[random.IntN(len(alphabet))]
	}
	return word
}

// prose is lines of made-up words, some far more common than others.
func prose(size int) []byte {
	random := rand.New(rand.NewPCG(1, 1))
	words := make([][]byte, 1<<15)
	for i := range words {
		words[i] = letters(random, "eeeetttaaooiinnsshrdlcumwfgypb", 2+random.IntN(8))
	}
	text := make([]byte, 0, size+16)
	for count := 1; len(text) < size; count++ {
		text = append(append(text, words[random.IntN(1<<(1+random.IntN(15)))]...), ' ')
		if count%12 == 0 {
			text[len(text)-1] = '\n'
		}
	}
	return text[:size]
}

func writeText(dir string, kilobytes int) error {
	file, err := os.Create(filepath.Join(dir, "in.txt"))
	if err != nil {
		return err
	}
	block := prose(min(1000*kilobytes, textBlock))
	for left := 1000 * kilobytes; left > 0 && err == nil; left -= len(block) {
		_, err = file.Write(block[:min(left, len(block))])
	}
	// Or writing it back would overlap the measurement.
	return errors.Join(err, file.Sync(), file.Close())
}

// writeProteins makes a database, and queries that are each half like one of its entries.
func writeProteins(dir string, queries int) error {
	const acids, entries, length = "ACDEFGHIKLMNPQRSTVWY", 4000, 300
	random := rand.New(rand.NewPCG(2, 2))
	proteins := letters(random, acids, entries*length)
	var all, asked bytes.Buffer
	for i := range entries {
		fmt.Fprintf(&all, ">p%d\n%s\n", i, proteins[i*length:][:length])
	}
	for i := range queries {
		fmt.Fprintf(&asked, ">q%d\n%s%s\n", i, proteins[i%entries*length:][:length/2], letters(random, acids, length/2))
	}
	return errors.Join(
		os.WriteFile(filepath.Join(dir, "all.fa"), all.Bytes(), 0o600),
		os.WriteFile(filepath.Join(dir, "queries.fa"), asked.Bytes(), 0o600))
}
