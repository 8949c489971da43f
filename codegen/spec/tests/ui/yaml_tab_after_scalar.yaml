- op: f
	doc: Copies.
