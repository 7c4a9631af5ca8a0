package descriptors

// Summary is an app's summary or a format's description. Like Name, it is read without decoding the rest.
func (s *Source) Summary() string {
	root, err := s.tree()
	if err != nil || s.Kind() == "" {
		return ""
	}
	key := "summary"
	if s.Kind() == KindFormat {
		key = "description"
	}
	if summary := root.child(string(s.Kind())).child(key); summary != nil {
		return summary.text
	}
	return ""
}
