-- Sprites from four images in no order, with text and shapes between them, as a small game draws.
local images, frame = {}, 0

function love.load()
  for index = 1, 4 do
    local side = 8 * (index + 1)
    local data = love.image.newImageData(side, side)
    data:mapPixel(function(x, y) return x / side, y / side, index / 4, 1 - (x + y) % 5 / 6 end)
    images[index] = love.graphics.newImage(data)
  end
end

function love.draw()
  frame = frame + 1
  for sprite = 1, 300 do
    love.graphics.setColor(1, sprite % 7 / 6, 1, 1)
    love.graphics.draw(images[sprite * sprite % 7 % 4 + 1], (sprite * 37 + frame * 2) % 780, sprite * 53 % 580, frame / 40)
    if sprite % 50 == 0 then
      love.graphics.print("frame " .. frame, sprite * 2, sprite)
      love.graphics.circle("line", sprite * 2, sprite, 30)
    end
  end
  if frame == 90 then love.event.quit() end
end
