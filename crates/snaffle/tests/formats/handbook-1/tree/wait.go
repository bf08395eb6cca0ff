package wait

func Wait(tries int) int {
	seconds := 1
	for range tries {
		seconds *= 2
	}
	return seconds
}
