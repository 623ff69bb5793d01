package scalar

// AppendUnpadded turns +0042 into 42, -000.5 into -0.5 and 0000 into 0.
func AppendUnpadded(dst, value []byte) []byte {
	if len(value) > 1 && (value[0] == '-' || value[0] == '+') && value[1]-'0' <= 9 {
		if value[0] == '-' {
			dst = append(dst, '-')
		}
		value = value[1:]
	}
	for len(value) > 1 && value[0] == '0' && value[1]-'0' <= 9 {
		value = value[1:]
	}
	return append(dst, value...)
}
