MARKUP = "</script><img src=x onerror=document.title=1> {{7*7}} &amp;"
TEXT = f"👩‍👩‍👧 The 𝒪ld library {MARKUP} plays a vital role in the town 😀, and it is <b>open</b> to all who come."
